"""What can be checked without running anything: links, and that every example fits the real commands and functions."""

import ast
import inspect
import json
import tomllib
from functools import reduce
from itertools import takewhile
from urllib.parse import unquote, urlsplit

import manual
import pytest

import emosight as es
from emosight.cli import main

NOTEBOOKS = sorted(manual.ROOT.glob("notebooks/*.ipynb"))
BLOCKS = [block for page in manual.PAGES for block in manual.blocks(page)]
NOT_RUN = [block for block in BLOCKS if not block.runs]


def cells(notebook):
    return json.loads(notebook.read_text(encoding="utf-8"))["cells"]


def prose(page):
    if page.suffix == ".md":
        return page.read_text(encoding="utf-8")
    return "\n\n".join("".join(cell["source"]) for cell in cells(page) if cell["cell_type"] == "markdown")


def resolves(page, link):
    address = urlsplit(link)
    if address.scheme:
        return True
    target = page.parent / unquote(address.path) if address.path else page
    return target.exists() and (not address.fragment or unquote(address.fragment) in manual.anchors(target))


@pytest.mark.parametrize("page", [*manual.PAGES, *NOTEBOOKS], ids=lambda page: page.name)
def test_links_and_pictures_resolve(page):
    assert [link for link in manual.links(prose(page)) if not resolves(page, link)] == []


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda page: page.name)
def test_notebooks_store_no_outputs(notebook):
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells(notebook))


def test_no_example_hides_under_another_language():
    starts = ("emosight ", "$ emosight ", "es.", "import ")
    others = [block for block in BLOCKS if block.language not in manual.LANGUAGES]
    assert [str(b) for b in others if any(line.startswith(starts) for line in b.code.splitlines())] == []


def check_python(block):
    for call in ast.walk(ast.parse(block.code)):
        if (
            isinstance(call, ast.Call)
            and (name := ast.unparse(call.func)).startswith("es.")
            and "(" not in name
        ):
            function = reduce(getattr, name.split(".")[1:], es)
            inspect.signature(function).bind_partial(*call.args, **{k.arg: k for k in call.keywords if k.arg})


def check_shell(block):
    for words in block.commands():
        if "emosight" in words[:-1] and "install" not in words:
            own = takewhile(
                lambda word: word not in ("|", ">", "&", "&&"), words[words.index("emosight") + 1 :]
            )
            name, *arguments = own
            main.commands[name].make_context(name, arguments)


@pytest.mark.parametrize("block", NOT_RUN, ids=str)
def test_an_example_that_is_not_run_parses(block):
    checks = {"python": check_python, "sh": check_shell, "toml": lambda block: tomllib.loads(block.code)}
    checks[block.language](block)
