import os

import pytest


def pytest_runtest_setup(item):
    # nnsight's default host is the public service, which no test may reach.
    if item.path.name == "remote.ipynb" and "EMOSIGHT_TEST_NDIF" not in os.environ:
        pytest.skip("needs a real NDIF server: scripts/with-ndif pytest --nbmake notebooks/remote.ipynb")
