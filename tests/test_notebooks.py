"""Every cell of every notebook runs, and the runner can be trusted."""

from concurrent.futures import ThreadPoolExecutor

import nbformat
import pytest

from tools import execute, project

PAGES = project.notebooks()


@pytest.fixture(scope="module")
def runs(request):
    """Start the notebooks that pytest has selected, a few at a time."""
    pages = [
        item.callspec.params["page"]
        for item in request.session.items
        if getattr(item, "function", None) is test_notebook_runs
    ]
    digest = execute.inputs_digest()
    pool = ThreadPoolExecutor(execute.AT_ONCE)
    yield {page: pool.submit(execute.run, page, digest) for page in pages}
    pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("page", PAGES)
def test_notebook_runs(page, runs):
    if error := runs[page].exception():
        pytest.fail(str(error), pytrace=False)


def test_the_contents_list_each_notebook_once():
    assert sorted(project.chapters()) == sorted(PAGES)


def test_notebooks_are_saved_without_outputs():
    with_outputs = [
        page
        for page in PAGES
        if any(cell.get("outputs") for cell in project.read(page).cells)
    ]
    assert not with_outputs, "run `make tidy`"


@pytest.fixture
def save(tmp_path, monkeypatch):
    """A function that saves nbs/trial.ipynb in a book of its own."""
    monkeypatch.setattr(project, "NOTEBOOKS", tmp_path)
    monkeypatch.setattr(execute, "NOTEBOOKS", tmp_path)
    monkeypatch.setattr(execute, "RESULTS", tmp_path / "results")

    def save(prose, code):
        v4 = nbformat.v4
        cells = [v4.new_markdown_cell(prose), v4.new_code_cell(code)]
        nbformat.write(v4.new_notebook(cells=cells), tmp_path / "trial.ipynb")

    return save


def test_a_failing_cell_names_its_notebook_and_is_not_kept(save):
    save("# Trial", "assert 1 + 1 == 3")
    with pytest.raises(project.BuildError, match="nbs/trial.ipynb") as caught:
        execute.run_all(["trial"])
    assert "assert 1 + 1 == 3" in str(caught.value)
    assert not list(execute.RESULTS.glob("*"))


def test_a_notebook_runs_again_only_when_its_result_may_differ(save):
    def output(digest, draft=False):
        return execute.run("trial", digest, draft).cells[1].outputs[0].text

    code = "import uuid; print(uuid.uuid4())"
    save("# Trial", code)
    first = output("old package")

    save("# New words", code)
    assert execute.run("trial", "old package").cells[0].source == "# New words"
    assert output("old package") == first
    assert output("new package", draft=True) == first
    second = output("new package")
    assert second != first

    save("# New words", f"{code}  # new code")
    assert output("new package", draft=True) != second
