"""The pages of the manual, and the examples and links in them.

An example is a fenced block of `python`, `sh` or `toml`. One that cannot run in a test has a comment on the line
before it, which readers do not see: <!-- not run: the reason -->
"""

import re
import shlex
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LANGUAGES = ("python", "sh", "toml")


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    code: str
    runs: bool

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    def compiled(self):
        """A traceback then shows the page's own lines."""
        return compile("\n" * self.line + self.code, self.page, "exec")

    def commands(self):
        """The words of each command of a shell example."""
        lines = self.code.replace("\\\n", " ").splitlines()
        return [words for line in lines if (words := shlex.split(line, comments=True))]


def tokens(text):
    return MarkdownIt().enable("table").parse(text)


def blocks(page):
    return [
        Block(
            page,
            token.map[0] + 1,
            token.info,
            token.content,
            not re.match(r"<!-- not run: \S", before.content),
        )
        for before, token in pairwise(tokens(page.read_text(encoding="utf-8")))
        if token.type == "fence"
    ]


def examples(page):
    return [block for block in blocks(page) if block.language in LANGUAGES]


def links(text):
    """Where each link and picture points, in Markdown or in HTML."""
    for block in tokens(text):
        for token in block.children or [block]:
            yield from filter(None, map(token.attrs.get, ("href", "src")))
            if token.type.startswith("html"):
                yield from re.findall(r'(?:href|src|srcset)="([^"]+)"', token.content)


def anchors(page):
    """As GitHub names the headings."""
    found = pairwise(tokens(page.read_text(encoding="utf-8")))
    headings = [text.content.lower() for token, text in found if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading).replace(" ", "-") for heading in headings}
