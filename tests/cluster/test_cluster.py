"""Real worker processes on loopback, against a single process."""

import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny
import torch
import xarray as xr
from dask_workers import HIDDEN, Cluster
from distributed import Client
from perplexities import perplexity

import emosight as es
from emosight.core.store import Store
from emosight.engine import hardware
from emosight.engine.checkpoint import Checkpoint
from emosight.engine.cluster import copying, worker, workers

PROMPTS = ["Hi.", "I sat at my desk.", "I sat down for a very long time, alone."]
GRID = dict(layers=[0, 2], alphas=[0.3, 0.6], max_new_tokens=6)
SAMPLED = GRID | dict(temperature=0.9, samples=2, seed=3)
RECIPE = """
prompts.first = 2
sweep = { layers = [1], alphas = [0.2], max_new_tokens = 3 }
score.scorers = ["python:killing:lengths"]
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_worker(), cluster.add_worker()
        with Client(cluster.address, set_as_default=False) as cluster.client:
            cluster.client.wait_for_workers(2, timeout=300)
            yield cluster


def sweep(model, settings=SAMPLED, **where):
    return es.sweep(model, tiny.directions(), PROMPTS, **settings, **where)


def assert_same(found, expected):
    xr.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    assert found.attrs == expected.attrs


def test_workers_equal_one_process_and_each_loads_once(cluster, monkeypatch):
    alone, model = es.load(tiny.folder()), es.load(tiny.folder())
    expected = (
        es.extract(alone, PROMPTS),
        sweep(alone, GRID),
        sweep(alone),
        perplexity(alone, PROMPTS, PROMPTS),
    )
    monkeypatch.delattr(Checkpoint, "weights")
    cluster.log.write_text("")
    both = sorted(process.pid for process in cluster.processes)

    assert_same(es.extract(model, PROMPTS, client=cluster.client), expected[0])
    assert cluster.pids("batch") == both, "even one batch's worth is shared out"
    assert_same(sweep(model, GRID, client=cluster.address), expected[1])
    assert_same(sweep(es.load(tiny.folder(), dtype="float32"), client=cluster.client), expected[2])
    np.testing.assert_allclose(perplexity(model.on(cluster.client), PROMPTS, PROMPTS), expected[3], rtol=1e-4)
    assert cluster.pids("load") == both

    model.unload()
    es.extract(model, PROMPTS, client=cluster.client)
    assert cluster.pids("load") == sorted(both * 2)


@pytest.mark.filterwarnings("ignore:The setting for sign")
def test_scan_and_tune_run_on_the_workers(cluster, monkeypatch):
    def search(**where):
        model, direction = es.load(tiny.folder()), tiny.directions()[0]
        options = dict(alphas=[0.3], max_new_tokens=6, max_perplexity_ratio=1e3, max_script_drift=1)
        options |= dict(scorers=lambda texts: np.sin(list(map(len, texts))), ignore_eos=True)
        days = [f"Day {i}" for i in range(8)]
        return es.scan(model, direction, PROMPTS, **where), es.tune(
            model, direction, days, **options, **where
        )

    alone = search()
    monkeypatch.delattr(Checkpoint, "weights")
    for found, expected in zip(search(client=cluster.client), alone, strict=True):
        xr.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)
        assert found.attrs == expected.attrs


def test_a_recipe_runs_on_the_workers(cluster, tmp_path, monkeypatch):
    (recipe := tmp_path / "recipe.toml").write_text(RECIPE)
    monkeypatch.setattr(es, "report", lambda folder: None, raising=False)
    es.run(recipe, model=tiny.folder(), out=tmp_path / "alone")
    monkeypatch.delattr(Checkpoint, "weights")
    monkeypatch.setattr(hardware, "total_memory", lambda device: 1000)
    es.run(recipe, model=tiny.folder(), out=tmp_path / "spread", client=cluster.address)
    for name in ("activations.nc", "scored.nc"):
        found, expected = (es.read(tmp_path / folder / name) for folder in ("spread", "alone"))
        xr.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)
        assert found.attrs["dtype"] == "float32"


def test_two_runs_at_once_take_turns_on_a_workers_threads(cluster):
    models = [es.load(tiny.folder()) for _ in range(2)]
    with ThreadPoolExecutor() as threads:
        found = list(threads.map(lambda model: sweep(model, client=cluster.client), models))
    for runs in found:
        assert_same(runs, sweep(models[0]))


def test_the_workers_hardware_counts_and_not_the_clients(cluster, monkeypatch):
    expected = sweep(es.load(tiny.folder()), GRID)
    monkeypatch.setattr(hardware, "total_memory", lambda device: 1000)
    model = es.load(tiny.folder())
    assert model.provenance["dtype"] == "bfloat16"
    with pytest.raises(es.EmosightError, match="needs .* GiB"):
        sweep(model, GRID)
    assert_same(sweep(model, GRID, client=cluster.client), expected)
    assert expected.attrs["dtype"] == "float32"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_gpu_is_looked_for_where_the_model_runs(cluster):
    model = es.load(tiny.folder(), device="cuda")
    assert "on cuda" in repr(model)
    with pytest.raises(es.EmosightError, match=r"^On the worker tcp://127.*no device 'cuda'"):
        es.extract(model, PROMPTS, client=cluster.client)
    with pytest.raises(es.EmosightError, match="^There is no device 'cuda' here"):
        es.extract(model, PROMPTS)


@pytest.mark.parametrize("workers_see", ["nothing", "other weights"])
def test_a_folder_that_workers_lack_is_sent_to_them(cluster, tmp_path, monkeypatch, workers_see):
    monkeypatch.setattr(copying, "PIECE_BYTES", 100_000)
    folder = tiny.save(tmp_path / HIDDEN, seed=len(workers_see))
    (folder / "private notes.txt").write_text("no part of the model")
    if workers_see == "other weights":
        tiny.save(tmp_path / "what-workers-see", seed=99)
    model = es.load(folder)
    assert_same(es.extract(model, PROMPTS, client=cluster.client), es.extract(model, PROMPTS))
    assert len(list(cluster.folder.rglob(f"emosight-{model.checkpoint.commit}/model.safetensors"))) == 2
    assert not list(cluster.folder.rglob("private*"))


def test_a_folder_that_changed_after_loading_is_refused(cluster, tmp_path):
    model = es.load(tiny.save(tmp_path, seed=20))
    tiny.save(tmp_path, seed=21)
    with pytest.raises(es.EmosightError, match="have changed since it was loaded"):
        es.extract(model, PROMPTS, client=cluster.client)


def test_workers_with_other_versions_are_refused(cluster, monkeypatch):
    monkeypatch.setattr(worker, "releases", lambda real=worker.releases: ("emosight 0.0", *real()[1:]))
    with pytest.raises(es.EmosightError, match="and the client emosight 0.0"):
        es.extract(es.load(tiny.folder()), PROMPTS, client=cluster.client)


def test_workers_that_disagree_on_precision_are_refused(cluster, tmp_path):
    def shrink(to):
        from emosight.engine import hardware

        hardware.real = getattr(hardware, "real", hardware.total_memory)
        hardware.total_memory = (lambda device: to) if to else hardware.real

    model, one = es.load(tiny.save(tmp_path, seed=30)), [*cluster.client.nthreads()][:1]
    cluster.client.run(shrink, 3 * model.architecture.parameters, workers=one)
    try:
        with pytest.raises(es.EmosightError, match="in bfloat16 and others in float32"):
            es.extract(model, PROMPTS, client=cluster.client)
    finally:
        cluster.client.run(shrink, None)


def test_a_killed_worker_loses_nothing_and_a_late_one_joins_in(tmp_path):
    model = es.load(tiny.folder())
    with Cluster(tmp_path) as cluster, ThreadPoolExecutor() as threads:
        running = threads.submit(sweep, model, client=cluster.address, out=tmp_path / "sweep.nc")
        doomed = cluster.add_worker(dies_in_batch=3)
        doomed.join(300)
        heir = cluster.add_worker()
        assert_same(running.result(300), sweep(model))
    assert doomed.exitcode == -9
    # 102 generations make 13 batches, and the norms one more.
    assert [cluster.pids("batch").count(process.pid) for process in (doomed, heir)] == [2, 12]


def test_a_batch_that_kills_every_worker_stops_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "MOST_DEATHS", 2)
    with Cluster(tmp_path) as cluster:
        cluster.add_worker(dies_in_batch=1), cluster.add_worker(dies_in_batch=1)
        with pytest.raises(es.EmosightError, match="2 workers in turn died on the same batch"):
            es.extract(es.load(tiny.folder()), PROMPTS[:1], client=cluster.address)


def test_after_the_scheduler_is_lost_one_process_finishes_the_work(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 1)
    model, out = es.load(tiny.folder()), tmp_path / "sweep.nc"
    with Cluster(tmp_path) as cluster, monkeypatch.context() as patch:
        cluster.add_worker()
        patch.setattr(Store, "add", lambda *args, add=Store.add: (add(*args), cluster.scheduler.close()))
        with pytest.raises(es.EmosightError, match="Lost the connection to the dask scheduler"):
            sweep(model, client=cluster.address, out=out)
    assert list(tmp_path.glob("sweep.nc.parts/part-*"))
    assert_same(sweep(model, out=out), sweep(model))


def test_a_client_that_cannot_be_used_is_one_clear_error(monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    model = es.load(tiny.folder())

    def refuses(client, message):
        with pytest.raises(es.EmosightError, match=message):
            es.extract(model, PROMPTS, client=client)

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        refuses(f"tcp://127.0.0.1:{unused.getsockname()[1]}", "Cannot reach a dask scheduler at tcp://127")
    refuses("127.0.0.1:port", "Cannot reach a dask scheduler")
    refuses("", "a dask Client or a scheduler's address")
    refuses(4, "a dask Client or a scheduler's address")
    monkeypatch.setattr("emosight.engine.model.find_spec", lambda name: None)
    refuses("tcp://127.0.0.1:1", r"pip install 'emosight\[cluster\]'")
    model.settings = model.settings.model_copy(update={"remote": True})
    refuses("tcp://127.0.0.1:1", "runs on NDIF, so it takes no client")
