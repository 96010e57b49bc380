import pytest
import tiny
from killing import in_small_batches

import emosight as es


@pytest.fixture(scope="session")
def model():
    return es.load(tiny.folder(), dtype="float32")


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that a model or scorer has been given, which is at most 8."""
    sizes = []
    in_small_batches(monkeypatch.setattr, sizes.append)
    return sizes
