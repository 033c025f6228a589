"""The README's example runs, and its figures and links are true."""

import json
import re
from statistics import median

from tools.project import ROOT

README = (ROOT / "README.md").read_text("utf-8")


def test_the_example_runs(capsys):
    (example,) = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    exec(example, {})
    *summary, accuracy = capsys.readouterr().out.splitlines()
    assert any("intercept" in line for line in summary)
    assert f"# about {float(accuracy):.2f}" in example


def test_the_speed_table_repeats_the_benchmark_results():
    results = json.loads((ROOT / "benchmarks/results.json").read_text("utf-8"))
    groups = {}
    for race in results["races"].values():
        groups.setdefault(race["group"], []).append(race["ratio"])
    table = "".join(
        f"| {group} | {min(ratios):.1f}× | {median(ratios):.1f}× |\n"
        for group, ratios in groups.items()
    )
    assert table in README, f"The README's table should read:\n{table}"


def test_the_links_lead_to_files():
    targets = re.findall(r"\]\(([^)]+)\)", README)
    assert targets and all((ROOT / target).exists() for target in targets)
