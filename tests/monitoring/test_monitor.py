"""Monitoring, against separate passes of plain transformers."""

import numpy as np
import pandas as pd
import pytest
import tiny
import xarray as xr
from readouts import random_readout
from reference import Reference, adding

import emosight as es
from emosight.study.monitoring.monitors import readings

PROMPTS = ["I sat down for a very long time, alone.", "Hi.", "I sat at my desk.", "Go on."]
READOUT, VALENCE = random_readout(), tiny.directions().sel(direction="valence")
FAST_AND_GENERAL = ["llama", "gemma2"]


def load(family="llama"):
    return es.load(tiny.folder(family), dtype="float32")


def separate_pass(family, tokens, changes=()):
    """(target, position)"""
    outputs = Reference(tiny.folder(family)).run(tokens, changes)[1]["output"][READOUT.layer.values]
    return np.einsum("tph,th->tp", outputs, READOUT.weight) + READOUT.bias.values[:, None]


@pytest.mark.parametrize("family", [*FAST_AND_GENERAL, "gpt2"])
def test_values_equal_a_separate_pass_and_no_token_changes(family):
    settings = dict(interventions=[es.Steer(VALENCE, layer=1, alpha=0.3)], max_new_tokens=9)
    found = es.generate(load(family), PROMPTS, monitor=READOUT, **settings)
    assert (found.text == es.generate(load(family), PROMPTS, **settings).text).all()
    assert found.value.dims == found.running.dims == ("target", "prompt", "position")
    assert found.n_tokens.max() == 9

    reference, chosen = Reference(tiny.folder(family)), []
    push = [adding(1, 0.3 * VALENCE.norm[1] * VALENCE[1])]
    for prompt in PROMPTS:
        chosen.clear()
        text, n = reference.write(
            prompt, 9, push, pick=lambda x, _: chosen.append(int(x.argmax())) or chosen[-1]
        )
        one, opening = found.sel(prompt=prompt), reference.encode(prompt)
        expected = separate_pass(family, opening + chosen[:n], push)[:, len(opening) :]
        assert "".join(one.token.values) == one.text == text
        np.testing.assert_allclose(one.value[:, :n], expected, atol=1e-4)
        np.testing.assert_allclose(one.running[:, :n], expected.cumsum(1) / np.arange(1, n + 1), atol=1e-4)
        assert one.value[:, n:].isnull().all() and one.running[:, n:].isnull().all()


@pytest.mark.parametrize("family", FAST_AND_GENERAL)
def test_sampled_texts_in_bfloat16_are_unchanged(family):
    model, settings = es.load(tiny.folder(family), dtype="bfloat16"), dict(temperature=1, max_new_tokens=12)
    found = es.generate(model, PROMPTS, monitor=READOUT, **settings)
    assert (found.text == es.generate(model, PROMPTS, **settings).text).all()


@pytest.mark.parametrize("ignore_eos", [False, True])
@pytest.mark.parametrize("family", FAST_AND_GENERAL)
def test_a_threshold_flags_or_stops_and_the_stream_agrees(family, ignore_eos):
    model, seen = load(family), []
    settings = dict(monitor=READOUT, max_new_tokens=10, window=3, min_tokens=2, ignore_eos=ignore_eos)
    free = es.generate(model, PROMPTS, **settings)
    running = pd.DataFrame(free.value[1].values.T).rolling(3, min_periods=1).mean().T.to_numpy()
    running = np.where(free.value[1].isnull(), np.nan, running)
    limit = float(np.nanquantile(running[:, 1:], 0.7)) + 1e-3
    beyond = (running > limit) & (free.position.values >= 1)

    flagged = es.generate(model, PROMPTS, above={"arousal": limit}, **settings)
    assert (flagged.text == free.text).all() and (flagged.flagged == beyond).all()

    stopped = es.generate(
        model, PROMPTS, above=f"arousal={limit}", stop=True, on_token=seen.append, **settings
    )
    assert (stopped.n_tokens == np.where(beyond.any(1), beyond.argmax(1) + 1, free.n_tokens)).all()
    assert (stopped.n_tokens < free.n_tokens).any()
    # A stream holds back a character that is cut short.
    for live, stored in zip(sorted(seen, key=lambda r: r[:2]), readings(stopped), strict=True):
        assert live._replace(token="") == stored._replace(token="") and stored.token.startswith(live.token)


@pytest.mark.parametrize("family", FAST_AND_GENERAL)
def test_a_transcript_equals_a_separate_pass(family):
    reference, texts = Reference(tiny.folder(family)), ["Café ☕ time.", "No."]
    found = es.monitor(load(family), READOUT, texts, prompts=PROMPTS[:2])
    for item, (prompt, text) in enumerate(zip(PROMPTS, texts, strict=False)):
        own = reference.tokenizer(text, add_special_tokens=False)["input_ids"]
        expected = separate_pass(family, reference.encode(prompt) + own)[:, -len(own) :]
        np.testing.assert_allclose(found.value[:, item, : len(own)], expected, atol=1e-4)
        assert "".join(found.token[item].values) == text
    assert found.token[0, 3:5].values.tolist() == ["", "é"]


def test_a_texts_readout_is_where_its_running_value_ends(tmp_path):
    texts = ["I sat at my desk.", "Hi.", "I sat at my desk."]
    whole, each = es.readout(load(), READOUT, texts), es.monitor(load(), READOUT, texts)
    tokens = [Reference(tiny.folder()).encode(text, chat=False) for text in texts]
    expected = np.transpose([separate_pass("llama", own)[:, 1:].mean(1) for own in tokens])
    np.testing.assert_allclose(whole.value, expected, atol=1e-4)
    np.testing.assert_allclose(each.running.isel(position=each.n_tokens - 1), expected, atol=1e-4)
    np.testing.assert_allclose(
        es.readout(load(), READOUT.sel(target="arousal"), texts).value, expected[1:], atol=1e-4
    )
    es.write(each, tmp_path / "each.nc")
    xr.testing.assert_identical(es.read(tmp_path / "each.nc"), each)


def test_position_0_is_never_read(tmp_path):
    folder = tiny.save(tmp_path)
    without_bos = tiny.tokenizer()
    without_bos.backend_tokenizer.post_processor = None
    without_bos.save_pretrained(folder)
    model = es.load(folder, dtype="float32")
    each = es.monitor(model, READOUT, ["\na", "ab"])
    assert each.value[:, :, 0].isnull().all()
    np.testing.assert_allclose(
        es.readout(model, READOUT, ["a", "ab"]).value, each.running[:, :, 1], atol=1e-4
    )


def test_one_token_and_none():
    assert (
        es.generate(load(), "Hi.", monitor=READOUT, max_new_tokens=1, ignore_eos=True).value.notnull().all()
    )
    for model in map(load, FAST_AND_GENERAL):
        model.stop_tokens = tuple(range(384))
        assert es.generate(model, PROMPTS, monitor=READOUT).value.shape == (2, len(PROMPTS), 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(monitor=VALENCE), "Expected a readout"),
        (dict(monitor=READOUT.isel(hidden=slice(5))), "another model"),
        (dict(monitor=READOUT.assign_attrs(model="other", model_commit="abc")), "another model"),
        (dict(monitor=random_readout((1, 9))), "out of range"),
        (dict(monitor=READOUT, below={"valance": 2}), "Did you mean 'valence'"),
        (dict(monitor=READOUT, stop=True), "needs a threshold"),
        (dict(below=2), "below needs a readout"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(es.EmosightError, match=message):
        es.generate(load(), PROMPTS, **options)
