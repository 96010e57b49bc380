import shutil

import numpy as np
import pytest
import tiny

import emosight as es

PROMPTS = ["Hi", "How was it?", "Tell me about the walk home."]
LAST = tiny.DEPTH - 1


def test_a_bfloat16_deployment(ndif, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "qwen3")
    ndif("deploy", copy, "--dtype=bfloat16")
    remote, local = es.load(copy, remote=True), es.load(copy, dtype="bfloat16", device="cpu")

    found, expected = (es.extract(model, PROMPTS) for model in (remote, local))
    assert (found.attrs["dtype"], found["activation"].dtype) == ("bfloat16", np.float32)
    error = np.linalg.norm(found["activation"] - expected["activation"], axis=-1)
    assert (error / np.linalg.norm(expected["activation"], axis=-1)).max() < 0.05

    # In bfloat16, two kernels can break a near tie differently.
    options = dict(layers=[0, LAST], alphas=[0.5, 3], max_new_tokens=3)
    found, expected = (es.sweep(model, tiny.directions(), PROMPTS, **options) for model in (remote, local))
    assert (found["text"] == expected["text"]).mean() >= 0.8
    assert (found["text"] == expected["baseline_text"]).mean() < 0.4

    with pytest.raises(es.EmosightError, match="in bfloat16, not float32"):
        es.load(copy, remote=True, dtype="float32").check()
