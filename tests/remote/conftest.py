"""Tests that take the `ndif` fixture need the server that scripts/with-ndif starts."""

import os
import subprocess

import pytest
import tiny
from nnsight import CONFIG
from relay import Relay

import emosight as es


@pytest.fixture(scope="session")
def ndif():
    """Runs the server's control program. A user's own NDIF_HOST is never taken for the test server."""
    control = os.environ.get("EMOSIGHT_TEST_NDIF")
    if not control:
        pytest.skip("needs a real NDIF server: scripts/with-ndif pytest tests/remote")
    return lambda *words: subprocess.run([control, *map(str, words)], check=True)


@pytest.fixture(scope="session")
def folder(ndif):
    """A small random Qwen3, deployed in float32."""
    ndif("deploy", tiny.folder("qwen3"))
    return tiny.folder("qwen3")


@pytest.fixture(scope="session")
def local(folder):
    return es.load(folder, dtype="float32", device="cpu")


@pytest.fixture
def remote(folder):
    return es.load(folder, remote=True)


@pytest.fixture
def relay(ndif, monkeypatch):
    """Models loaded from here on reach the server through this relay."""
    with Relay(os.environ["NDIF_HOST"]) as relay:
        monkeypatch.setattr(CONFIG.API, "HOST", relay.url)
        yield relay
