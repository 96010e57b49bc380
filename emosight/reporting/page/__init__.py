"""The report: one HTML file that needs no network, with its figures beside it."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from emosight.analysis.steering.staleness import CurrentFolder
from emosight.core.files import replacing
from emosight.core.folder import StudyFolder
from emosight.core.text import file_stem
from emosight.reporting import theme
from emosight.reporting.methods import paragraph
from emosight.reporting.page import explorer, figures, table_view
from emosight.reporting.page.contents import check, facts, present
from emosight.reporting.page.scrubber import scrubber
from emosight.reporting.page.verdict_view import verdict_views
from emosight.reporting.sections import SECTIONS
from emosight.reporting.sections.blocks import Block, Figure
from emosight.reporting.sweeps.generations import generations
from emosight.reporting.templating import render

_COLOURS = dict(zip(("negative", "none", "positive"), theme.DIVERGING, strict=True)) | {
    "ink": theme.INK,
    "reference": theme.REFERENCE,
}


@dataclass(frozen=True)
class _Item:
    """A block, ready for the template."""

    stem: str
    title: str
    caption: str
    drawing: figures.Drawing | None
    table: table_view.TableView | None


def report(folder: str | Path) -> Path:
    """Write `report.html` and `figures/` from whichever results `folder` holds. Returns the report's path."""
    study = CurrentFolder(folder)
    check(study)
    sections = _sections(study)
    items = [item for folders in sections.values() for items in folders.values() for item in items]
    drawings = {item.stem: item.drawing for item in items if item.drawing}
    circumplexes = {
        part.label: figures.draw(scrubber(geometry))
        for part in study.walk()
        if (geometry := part.get("geometry")) and geometry.sizes["target"] > 1
    }
    page = render(
        "report.html",
        title=study.notes.get("title") or study.path.resolve().name,
        notes=study.notes,
        facts=facts(study),
        **verdict_views(study),
        sweeps=explorer.payloads([sweep for part in study.walk() if (sweep := generations(part))]),
        circumplexes=circumplexes,
        sections=sections,
        methods={part.label: paragraph(part, results) for part in study.walk() if (results := present(part))},
        command=study.notes.get("command") or _commands(study),
        colours=_COLOURS,
        vega=figures.runtime() if drawings or circumplexes else "",
    )
    figures.export(drawings, study.path / "figures")
    path = study.path / "report.html"
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return path


def _commands(study: StudyFolder) -> str:
    """Those that made the results one by one, in the order of a study."""
    lines = [
        result.attrs.get("command") or f"# {name}.nc was made in Python: `emosight show` lists its settings"
        for part in study.walk()
        for name, result in present(part).items()
    ]
    return "\n".join([*dict.fromkeys(lines), f"emosight report {shlex.quote(str(study.path))}"])


def _sections(study: StudyFolder) -> dict[str, dict[str, list[_Item]]]:
    """The items under each heading, by the label of their folder."""
    found: dict[str, dict[str, list[_Item]]] = {}
    for heading, section in SECTIONS.items():
        for part in study.walk():
            if items := [_item(block, part.label) for block in section(part)]:
                found.setdefault(heading, {})[part.label] = items
    return found


def _item(block: Block, label: str) -> _Item:
    stem = ".".join(file_stem(name) for name in (label, block.name) if name)
    if isinstance(block, Figure):
        return _Item(stem, block.title, block.caption, figures.draw(block.chart), None)
    return _Item(stem, block.title, block.caption, None, table_view.view(block.rows))
