import tiny

import emosight as es


def test_a_dry_run_counts_requests_without_a_server(monkeypatch):
    monkeypatch.setenv("NDIF_HOST", "http://127.0.0.1:9")
    needed = es.run("quickstart", model=tiny.folder(), remote=True, dry_run=True)
    assert needed.requests.sum() >= 3
