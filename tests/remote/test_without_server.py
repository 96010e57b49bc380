"""Servers that are absent, silent or stuck, played by sockets and scripts of our own."""

import json
import socket
from dataclasses import replace
from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
from nnsight import CONFIG
from nnsight.schema.response import ResponseModel
from reference import Reference
from relay import Relay

import emosight as es
from emosight.core.interventions import Edit
from emosight.engine.remote import client, dispatch, queue
from emosight.engine.remote.backend import EMBEDDING_IS_INPUT
from emosight.engine.remote.faults import Lost
from emosight.engine.remote.journal import Journal
from emosight.engine.work import Generate, Row

KEY = "0badc0de-0000-4000-8000-000000000000"


def load(monkeypatch, host):
    monkeypatch.setattr(CONFIG.API, "HOST", host)
    monkeypatch.setattr(CONFIG.API, "APIKEY", KEY)
    return es.load(tiny.folder("gpt2"), remote=True)


@pytest.mark.parametrize("listening", [False, True], ids=["down", "silent"])
def test_a_server_that_does_not_answer(monkeypatch, listening):
    assert client.PATIENCE + client.ATTEMPT < 120
    monkeypatch.setattr(client, "ATTEMPT", 0.2)
    monkeypatch.setattr(client, "FIRST_PATIENCE", 0.5)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        model = load(monkeypatch, f"http://me:secret@127.0.0.1:{server.getsockname()[1]}")
        with pytest.raises(es.EmosightError, match=r"NDIF at http://127.0.0.1:\d+ is not answering"):
            es.extract(model, ["Hello"])


@pytest.fixture
def scripted(monkeypatch):
    """A model on a pretend server, and that server's answers by path."""
    key = "Model:" + json.dumps({"repo_id": str(tiny.folder("gpt2"))})
    entry = {"deployment_level": "HOT", "task": "text-generation", "model_key": key}
    answers = {
        "/status": {"deployments": {"ours": entry, "on disk": {"deployment_level": "COLD"}}},
        "/env": {"python_version": "3.99.0", "packages": {"nnsight": version("nnsight")}},
        "/whoami": {"email": "test@example.invalid"},
        "/request": {"id": "1"},
    }
    with Relay() as server:
        server.before = lambda path: (200, answers[path])
        yield load(monkeypatch, server.url), answers


def test_what_the_server_does_not_say_is_recorded_as_unknown(scripted):
    provenance = scripted[0].provenance
    assert (provenance["dtype"], provenance["model_commit"]) == ("unknown", "unknown")


def test_another_minor_version_of_nnsight_is_refused(scripted):
    model, answers = scripted
    answers["/env"]["packages"]["nnsight"] = "0.5.15"
    with pytest.raises(es.EmosightError, match="runs nnsight 0.5.15"):
        model.check()


@pytest.mark.parametrize(
    ("description", "message", "requests"),
    [
        (
            f"Traceback:\n  File x\nValueError: odd {KEY}",
            "A request failed on NDIF: ValueError: odd <key>$",
            1,
        ),
        ("Replica was evicted. Please try again later.", "lost a request 3 times", 3),
        ("Your job exceeded the execution timeout of 1s.", "Even a single text", 3),
    ],
)
def test_a_request_that_keeps_failing(scripted, monkeypatch, description, message, requests):
    model, answers = scripted
    monkeypatch.setattr(dispatch, "time", SimpleNamespace(sleep=lambda _: None))
    answers["/response/1"] = {"id": "1", "status": "ERROR", "description": description}
    with pytest.raises(es.EmosightError, match=message):
        es.extract(model, ["Hello", "Goodbye"])
    assert model.backend.traffic.requests == requests


def test_layer_0s_input_is_refused_before_any_work_where_it_is_not_the_embedding(scripted):
    model, _ = scripted
    with pytest.raises(es.EmosightError, match="cannot steer the input of layer 0 of a gpt2 model"):
        es.sweep(model, tiny.directions(), ["Hi"], layers=[0, 1], site="input", unit="raw")
    assert model.backend.traffic.requests == 0


@pytest.mark.parametrize("family", sorted(EMBEDDING_IS_INPUT))
def test_where_layer_0s_input_is_taken_to_be_the_embedding_it_is(family):
    reference, tokens = Reference(tiny.folder(family)), [5, 9, 5]
    embedded = reference.module.get_input_embeddings().weight[tokens].detach()
    np.testing.assert_array_equal(reference.run(tokens)[1]["input"][0], embedded)


class Line:
    """A queue whose jobs stay as `states` has them, under a clock that the test moves."""

    def __init__(self, monkeypatch, replicas=1):
        self.states, self.now = [], 0
        monkeypatch.setattr(queue, "monotonic", lambda: self.now)
        deployment = SimpleNamespace(replicas=replicas, time_limit=None)
        self.queue = queue.Queue(self, self.send, lambda: deployment, bytes)
        self.job = self.queue.submit(b"work")

    def send(self, payload):
        self.states.append("QUEUED")
        return str(len(self.states) - 1)

    def poll(self, job):
        state = self.states[int(job)]
        return state and ResponseModel(id=job, status=state, description="Added to Queue at position 7.")

    def wait(self, minutes):
        for _ in range(minutes):
            assert self.queue.result(self.job) is None
            self.queue.sound()
            self.now += 60


def test_a_long_queue_is_no_fault_but_has_a_deadline(monkeypatch):
    line = Line(monkeypatch)
    line.wait(11 * 60)
    assert line.job.summary == "queued at position 7"
    assert len(line.states) <= 11
    with pytest.raises(es.EmosightError, match="queued at position 7 on NDIF for 12 hours"):
        line.wait(2 * 60)


@pytest.mark.parametrize(
    ("state", "replicas", "grace"), [("QUEUED", 2, 0), ("RUNNING", 1, 0), ("RUNNING", 2, 50)]
)
def test_an_overtaken_job_is_lost_unless_another_replica_may_have_it(monkeypatch, state, replicas, grace):
    line = Line(monkeypatch, replicas)
    line.states[0] = state
    line.wait(3)
    line.states[1] = "COMPLETED"
    line.wait(1 + grace)
    with pytest.raises(Lost):
        line.wait(10 if grace else 1)


def test_a_job_that_the_server_does_not_know_is_lost(monkeypatch):
    line = Line(monkeypatch)
    line.states[0] = None
    with pytest.raises(Lost, match="no record"):
        line.wait(2)


def test_the_journal_knows_rows_by_content(tmp_path):
    rows = [Row((1, 2), 0, 2, (Edit(1, vector, 0.5),)) for vector in range(3)]
    work = Generate(rows=rows, vectors=np.eye(3, dtype=np.float32), steps=4, stop_tokens=(), temperature=None)
    Journal(tmp_path, work, "server").record("job", [2, 0])

    renumbered = replace(work, rows=rows[:2], vectors=work.vectors[::-1])
    assert list(Journal(tmp_path, renumbered, "server").jobs()) == [("job", {0: 0})]
    assert not list(Journal(tmp_path, replace(work, steps=5), "server").jobs())
    assert not list(Journal(tmp_path, replace(work, vectors=-work.vectors), "server").jobs())
    assert not list(Journal(tmp_path, work, "another server").jobs())
