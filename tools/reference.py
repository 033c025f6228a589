"""Write the API reference, as markdown, from signatures and docstrings."""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from textwrap import fill, indent
from typing import Any

from docstring_parser import numpydoc
from docstring_parser.common import DocstringExample, DocstringParam

from tools import project

_PROSE = {"notes": "Notes", "see_also": "See also", "references": "References"}


@cache
def _chapter_of_module() -> dict[str, str]:
    pages = [p for p in project.chapters() if p in project.notebooks()]
    modules = [project.exported_module(project.read(page)) for page in pages]
    return {m: page for m, page in zip(modules, pages, strict=True) if m}


def _link(page: str) -> str:
    title = project.read(page).cells[0].source.splitlines()[0].lstrip("# ")
    return f"[{title}](../{page}.ipynb)"


def _is_ours(thing: Any) -> bool:
    module = getattr(thing, "__module__", None) or ""
    return module.partition(".")[0] == project.PACKAGE.name


def public_names(module_name: str) -> dict[str, Callable[..., Any]]:
    """The functions and classes that a module offers, by name."""
    module = import_module(module_name)
    things = {name: getattr(module, name) for name in module.__all__}
    return {n: t for n, t in things.items() if callable(t) and _is_ours(t)}


def members(cls: type) -> Iterator[tuple[str, Callable[..., Any], bool]]:
    """Our public methods and properties of `cls`: name, code, is a method."""
    bases = filter(_is_ours, reversed(cls.__mro__))
    for name in dict.fromkeys(name for base in bases for name in vars(base)):
        member = getattr(cls, name, None)
        if name.startswith("_"):
            continue
        if isinstance(member, property) and member.fget:
            yield name, member.fget, False
        elif isinstance(member, cached_property):
            yield name, member.func, False
        elif inspect.isroutine(member) and _is_ours(member):
            yield name, member, True


def _order_of_use(member: tuple[str, Any, bool]) -> tuple[bool, ...]:
    name, _, is_method = member
    return name != "fit", name != "predict", not is_method


def parameters(thing: Callable[..., Any]) -> list[inspect.Parameter]:
    """What the caller of `thing` may pass."""
    every = inspect.signature(thing).parameters.values()
    return [parameter for parameter in every if parameter.name != "self"]


def described(thing: Callable[..., Any]) -> set[str]:
    """The names that have an entry in the docstring of `thing`."""
    entries = numpydoc.parse(inspect.getdoc(thing)).params
    names = " ".join(entry.arg_name for entry in entries if entry.description)
    return set(re.findall(r"\w+", names))


def _signature(name: str, thing: Callable[..., Any]) -> str:
    bare = [p.replace(annotation=p.empty) for p in parameters(thing)]
    call = f"{name}{inspect.Signature(bare)}"
    return f"```python\n{fill(call, 80, subsequent_indent='    ')}\n```"


def _definitions(title: str, entries: list[tuple[str, str]]) -> str:
    if not entries:
        return ""
    items = [f"{term}\n:{indent(text, '    ')[1:]}" for term, text in entries]
    return "\n\n".join([f"**{title}**", "::: {.parameters}", *items, ":::"])


@dataclass
class Reference:
    """Entries for one page. What two classes share is spelt out only once."""

    _first_home: dict[Any, str] = field(default_factory=dict)

    def _seen_in(self, key: Any, owner: str) -> str | None:
        home = self._first_home.setdefault(key, owner)
        return None if home == owner else f"[`{home}`](#{home.lower()})"

    def _terms(
        self, entries: list[DocstringParam], owner: str | None
    ) -> list[tuple[str, str]]:
        terms = []
        shared: dict[str, list[str]] = {}
        for entry in entries:
            name, text = f"`{entry.arg_name}`", entry.description or ""
            if owner and (home := self._seen_in((name, text), owner)):
                shared.setdefault(home, []).append(name)
            else:
                # Escaped, so that Python's quotes do not turn into curly ones.
                kind = (entry.type_name or "").replace('"', '\\"')
                terms.append((f"{name} {kind}", text))
        for home, names in shared.items():
            terms.append((", ".join(names), f"As in {home}."))
        return terms

    def _docstring(self, thing: Any, owner: str | None = None) -> Iterator[str]:
        doc = numpydoc.parse(inspect.getdoc(thing))
        yield doc.description or ""
        attributes = [p for p in doc.params if p.args[0] == "attribute"]
        inputs = [p for p in doc.params if p not in attributes]
        yield _definitions("Parameters", self._terms(inputs, owner))
        yield _definitions("Attributes", self._terms(attributes, owner))
        results = [
            (r.type_name or "", r.description or "") for r in doc.many_returns
        ]
        yield _definitions("Returns", results)
        faults = [(r.type_name or "", r.description or "") for r in doc.raises]
        yield _definitions("Raises", faults)
        for section in doc.meta:
            if isinstance(section, DocstringExample):
                lines = filter(None, [section.snippet, section.description])
                yield "\n".join(["```python", *lines, "```"])
            elif len(section.args) == 1 and section.args[0] in _PROSE:
                yield f"**{_PROSE[section.args[0]]}.** {section.description}"

    def _members(self, cls: type) -> Iterator[str]:
        shared: dict[str, list[str]] = {}
        for name, code, is_method in sorted(members(cls), key=_order_of_use):
            if home := self._seen_in(code, cls.__name__):
                shared.setdefault(home, []).append(f"`{name}`")
                continue
            anchor = f"{cls.__name__}.{name}".lower()
            yield f"#### {cls.__name__}.{name} {{#{anchor}}}"
            if is_method:
                yield _signature(name, code)
            yield from self._docstring(code)
        for home, names in shared.items():
            yield f"It shares {', '.join(names)} with {home}."

    def entry(self, thing: Callable[..., Any], *derived_in: str) -> str:
        """The whole entry for `thing`, whose method `derived_in` derives."""
        name = thing.__name__
        origin = f"Defined in {_link(_chapter_of_module()[thing.__module__])}."
        if derived_in:
            origin = f"Derived in {'; '.join(map(_link, derived_in))}. {origin}"
        parts = [
            f"### {name} {{#{name.lower()} .entry}}",
            _signature(name, thing),
            f"[{origin}]{{.origin}}",
            *self._docstring(thing, owner=name),
            *(self._members(thing) if isinstance(thing, type) else []),
        ]
        return "\n\n".join(filter(None, parts)) + "\n\n"


def _summary(thing: Any) -> str:
    paragraph = (inspect.getdoc(thing) or "").split("\n\n")[0]
    # Inside backticks a bar is safe as it is; outside, it would end the cell.
    return re.sub(
        r"`[^`]*`|(\|)",
        lambda found: "&#124;" if found[1] else found[0],
        " ".join(paragraph.split()),
    )


def building_blocks(skip: list[Any]) -> str:
    """A table of public names for each chapter, but for those in `skip`."""
    lines = []
    for module, page in _chapter_of_module().items():
        things = public_names(module).items()
        rows = [
            f"| `{n}` | {_summary(t)} |" for n, t in things if t not in skip
        ]
        if rows:
            lines += [f"| `{module}` | {_link(page)} |", "|---|---|", *rows]
            lines += ["", ": {.blocks}", ""]
    return "\n".join(lines)
