"""With the real server, each fault ends in the right result or one clear message, and loses no finished work."""

import os
import subprocess
import sys
import time
import traceback
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny
import xarray as xr
from nnsight import CONFIG
from relay import DROP

import emosight as es
from emosight.engine.remote import client, queue, sizing
from emosight.engine.remote.payloads import Payloads
from emosight.engine.work import Generate

PROMPTS = ["Hi", "How was it?", "Tell me about the walk home.", "And then?"]
SWEEP = dict(layers=[0, 3], alphas=[0.5], max_new_tokens=8, chat=False)
THREE_REQUESTS = 160  # tokens in each, for SWEEP


def sweep(model, **options):
    return es.sweep(model, tiny.directions().sel(direction="valence"), PROMPTS, **SWEEP, **options)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("key", [str(uuid.UUID(int=7)), "sk-malformed-secret", None])
def test_a_bad_key_is_refused_before_any_work_and_never_shown(folder, key, monkeypatch, tmp_path, capfd):
    monkeypatch.setattr(CONFIG.API, "APIKEY", key)
    with pytest.raises(
        es.EmosightError, match="rejected the API key" if key else "needs an API key"
    ) as caught:
        sweep(es.load(folder, remote=True), out=tmp_path / "sweep.nc")
    assert not list(tmp_path.iterdir())
    assert not key or key not in "".join([*traceback.format_exception(caught.value), *capfd.readouterr()])


def test_a_model_that_is_not_deployed(ndif, relay):
    with pytest.raises(es.EmosightError, match=r"not deployed.*Deployed now: .*SmolLM2-135M-Instruct"):
        es.extract(es.load(tiny.folder("llama"), remote=True), PROMPTS)
    assert not relay.jobs


def test_local_work_is_not_resumed_on_the_server(local, remote, tmp_path):
    sweep(local, out=tmp_path / "sweep.nc")
    with pytest.raises(es.EmosightError, match="backend was 'local'"):
        sweep(remote, out=tmp_path / "sweep.nc")


def test_dropped_connections_and_busy_replies(folder, local, relay):
    calls = Counter()

    def fail_twice(path):
        calls[path] += 1
        return {1: DROP, 2: (503, {"detail": "reconnecting"})}.get(calls[path])

    relay.before = fail_twice
    xr.testing.assert_allclose(
        es.extract(es.load(folder, remote=True), PROMPTS), es.extract(local, PROMPTS), atol=1e-4
    )
    assert len(relay.jobs) == 1


@pytest.mark.parametrize(
    ("refusal", "requests"),
    [
        ("Your job exceeded the execution timeout of 60.0s.", 3),
        ("Traceback (most recent call last):\n  File x\ntorch.OutOfMemoryError: CUDA out of memory.", 2),
    ],
    ids=["time", "memory"],
)
def test_a_refused_request_is_split(folder, local, relay, refusal, requests):
    def refuse_the_first(path):
        if relay.jobs and path == f"/response/{relay.jobs[0]}":
            return 200, {"id": relay.jobs[0], "status": "ERROR", "description": refusal}
        return None

    relay.before = refuse_the_first
    found = es.generate(es.load(folder, remote=True), PROMPTS, max_new_tokens=8)
    xr.testing.assert_equal(found, es.generate(local, PROMPTS, max_new_tokens=8))
    assert len(relay.jobs) == requests


def test_a_killed_client_collects_its_jobs_when_run_again(folder, local, relay, tmp_path):
    out, parts, directions = tmp_path / "sweep.nc", tmp_path / "sweep.nc.parts", tmp_path / "directions.nc"
    es.write(tiny.directions().sel(direction="valence"), directions)
    program = (
        f"import emosight as es, emosight.engine.remote.sizing as s; s.REQUEST_TOKENS = {THREE_REQUESTS}; "
        f"es.sweep(es.load('{folder}', remote=True), es.read('{directions}'), {PROMPTS}, out='{out}', **{SWEEP})"
    )
    queued = (200, {"id": "", "status": "QUEUED"})
    relay.before = lambda path: queued if path.removeprefix("/response/") in relay.jobs[1:] else None
    with subprocess.Popen(
        [sys.executable, "-c", program], env=os.environ | {"NDIF_HOST": relay.url}
    ) as first:
        try:
            wait_until(lambda: first.poll() is not None or list(parts.glob("part-*.nc")))
        finally:
            first.kill()
    assert len(relay.jobs) == 3
    key = os.environ["NDIF_API_KEY"].encode()
    assert not any(key in file.read_bytes() for file in parts.iterdir())

    relay.before = lambda path: None
    found = sweep(es.load(folder, remote=True), out=out)
    xr.testing.assert_equal(found["text"], sweep(local)["text"])
    assert len(relay.jobs) == 4  # The one new request measures the prompts' norms.
    assert key not in out.read_bytes()
    assert not parts.exists()


def test_a_server_restarted_mid_sweep(ndif, local, remote, tmp_path, monkeypatch):
    monkeypatch.setattr(sizing, "REQUEST_TOKENS", THREE_REQUESTS)
    monkeypatch.setattr(queue, "FIRST_MARKER", 15)
    monkeypatch.setattr(client, "PATIENCE", 300)  # A busy machine restarts it slowly.
    sent, of = [], Payloads.of
    monkeypatch.setattr(Payloads, "of", lambda self, batches: sent.append(batches) or of(self, batches))

    def restart():
        wait_until(lambda: list(tmp_path.glob("*.parts/part-*.nc")))
        ndif("restart")

    with ThreadPoolExecutor() as threads:
        restarted = threads.submit(restart)
        found = sweep(remote, out=tmp_path / "sweep.nc")
        restarted.result()
    xr.testing.assert_equal(found["text"], sweep(local)["text"])
    first_rows = [batches[0].rows[0] for batches in sent if batches and isinstance(batches[0], Generate)]
    assert first_rows.count(first_rows[0]) == 1  # It had finished.
    assert first_rows.count(first_rows[2]) == 2  # It was lost with the queue.
