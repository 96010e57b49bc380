"""The recipe, from a download on loopback to its report, and the commands that use its readout."""

import hashlib
import json
import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pooch
import pytest
import tiny
import vl_convert
from click.testing import CliRunner

import emosight as es
from emosight.cli import main
from emosight.core.inputs import emobank


def write_emobank(path):
    """Made-up rows in EmoBank's layout. Every document ends on the same phrase."""
    random = np.random.default_rng(0)
    texts = ["Thank you." if i % 4 == 3 else random.bytes(5).hex() for i in range(60)]
    table = pd.DataFrame({"id": [f"doc_{i // 4}_{i}_{i + 1}" for i in range(60)]})
    table = table.assign(split=["test" if i % 5 == 0 else "train" for i in range(60)])
    table = table.assign(**{scale: random.uniform(2, 4, 60).round(2) for scale in "VAD"})
    table.assign(text=["None", *texts[1:]]).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    file = write_emobank(folder / "emobank.csv")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch, server:
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr(emobank, "URL", f"http://127.0.0.1:{server.server_port}/emobank.csv")
        patch.setattr(emobank, "SHA256", hashlib.sha256(file.read_bytes()).hexdigest())
        patch.setattr(pooch, "os_cache", lambda _: folder / "cache")
        yield file
        server.shutdown()


@pytest.fixture(scope="module")
def study(served):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vl_convert, "svg_to_png", lambda *_, **__: b"")
        changes = {"prompts.first": 2, "monitor.max_new_tokens": 10, "monitor.below": 3.0}
        return es.run("readout", model=tiny.folder(), out=served.parent / "out", set=changes).parent


def invoke(*words, **options):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False, **options)


def test_documents_are_groups_and_a_stock_phrase_does_not_join_them(served):
    table = es.read_emobank(served)
    assert table.equals(es.read_emobank())
    assert table.text[0] == "None" and table.attrs["midpoint"]["arousal"] == 3
    assert sorted(table.group.value_counts()) == [3] * 15 + [15]


@pytest.mark.parametrize(("name", "message"), [("SHA256", "checksum is wrong"), ("URL", "HTTPError")])
def test_a_failed_download_says_so_and_keeps_nothing(served, tmp_path, monkeypatch, name, message):
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path)
    monkeypatch.setattr(emobank, name, getattr(emobank, name)[:-4] + "0000")
    with pytest.raises(es.EmosightError, match=message):
        es.read_emobank()
    assert not any(tmp_path.iterdir())


def test_the_recipe_reports_its_charts_and_credit(study):
    drawn = {path.stem for path in (study / "figures").glob("*.svg")}
    assert drawn >= {"readout", "tokens-valence", "tokens-arousal", "circumplex-path"}
    page = (study / "report.html").read_text(encoding="utf-8")
    assert "Buechel and Hahn" in page and "stimuli are bundled" not in page


def test_charts_take_one_text_and_a_transcript(study):
    model, readout = es.load(tiny.folder()), es.read(study / "readout.nc")
    for result in (es.read(study / "monitored.nc").isel(prompt=0), es.monitor(model, readout, "a\x1b b\nc")):
        for chart in (es.charts.token_heatmap, es.charts.circumplex_path):
            assert "\\u001b" not in chart(result).to_json()


def test_fit_readout_and_readout(study, tmp_path):
    fitted = invoke("fit-readout", study / "activations.nc", "-o", tmp_path / "again.nc")
    assert "test_score" in fitted.stdout
    printed = json.loads(invoke("readout", tmp_path / "again.nc", "One.", "Two.", "--json").stdout)
    expected = es.readout(es.load(tiny.folder()), es.read(study / "readout.nc"), ["One.", "Two."])
    np.testing.assert_allclose([row["arousal"] for row in printed], expected.value[1], atol=1e-6)


def test_monitor_streams_json_lines_and_stops(study):
    words = ["Hi.", "--json", "--ignore-eos", "--below", "arousal=99", "--min-tokens", 4, "--stop"]
    result = invoke("monitor", study / "readout.nc", *words)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["flagged"] for line in lines] == [False, False, False, True]
    expected = es.generate(
        es.load(tiny.folder()), "Hi.", monitor=es.read(study / "readout.nc"), ignore_eos=True
    )
    np.testing.assert_allclose(
        [line["value"]["valence"] for line in lines], expected.value[0, 0, :4], atol=0.02
    )
    assert "Stopped" in result.stderr


def test_colour_only_where_it_is_wanted_and_never_the_texts_own(study):
    def shown(**env):
        words = ["monitor", study / "readout.nc", "--transcript", "-"]
        quiet = dict.fromkeys(["FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"]) | {"TERM": "xterm-256color"}
        return invoke(*words, input="[red]a\x1b[2Jb", env=quiet | env).stdout

    assert shown() == shown(FORCE_COLOR="1", NO_COLOR="1") == "[red]a\\x1b[2Jb\n"
    coloured = shown(FORCE_COLOR="1")
    assert coloured != shown() == re.sub("\x1b\\[[0-9;]*m", "", coloured)
