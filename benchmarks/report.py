"""Time building a report, and opening it in headless Chromium with no network.

python benchmarks/report.py            a made-up study of 50,400 generations
python benchmarks/report.py FOLDER     a copy of a real one
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import emosight as es

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import made_up


def make_up(folder):
    filler = "The street was quiet, and the lamps came on one by one as I walked past the closed shops. " * 2
    alphas = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4)
    runs = made_up.sweep(range(36), alphas, 100, filler, made_up.MODEL | {"model_depth": 36})
    scored = made_up.scored(runs)
    for name, result in {
        "scored": scored,
        "effects": es.effects(scored),
        "windows": es.windows(scored),
    }.items():
        es.write(result, folder / f"{name}.nc")


def visit(browser, report):
    """Seconds until the explorer shows text, until the first chart is drawn, and for a click."""
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector(".reading .text")
        opened = time.perf_counter()
        page.wait_for_selector(".chart.drawn")
        drawn = time.perf_counter()
        page.locator(".cell").first.click()
        page.wait_for_selector(".axis + .dose + .cell[aria-pressed=true]")
        return opened - start, drawn - start, time.perf_counter() - drawn


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    source = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        if source:
            shutil.copytree(source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.parts"))
        else:
            make_up(folder)
        build = es.report
        start = time.perf_counter()
        report = build(folder)
        seconds, figures = time.perf_counter() - start, len(list(folder.glob("figures/*.png")))
        print(f"build: {seconds:.1f} s, {figures} figures, {report.stat().st_size / 1e6:.1f} MB")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        visits = zip(*(visit(browser, report) for _ in range(3)), strict=True)
        for name, times in zip(("open", "first chart", "click"), visits, strict=True):
            print(f"{name}: {statistics.median(times):.2f} s (median of 3, slowest {max(times):.2f} s)")


if __name__ == "__main__":
    main()
