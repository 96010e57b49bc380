import os

import pytest

# nnsight's default host is the public service, which no test may reach.
if "EMOSIGHT_TEST_NDIF" not in os.environ:
    os.environ["NDIF_HOST"] = "http://127.0.0.1:9"


@pytest.fixture(scope="session")
def smollm2():
    import emosight as es

    return es.load("HuggingFaceTB/SmolLM2-135M-Instruct")
