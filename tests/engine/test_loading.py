"""Finding models, reading text as they do, and refusing what cannot work."""

import json

import numpy as np
import pytest
import tiny
import transformers
from reference import Reference

import emosight as es

VALENCE = tiny.directions().sel(direction="valence")


def rendered(model, text):
    return model.tokenizer.raw.decode(model.tokenizer.encode([text], chat=None)[0].tokens)


def test_the_chat_template_has_one_bos_and_thinking_off():
    assert (
        rendered(es.load(tiny.folder("qwen3")), "Hi") == "<s><|turn|>user\nHi</s><|turn|>bot\n<think></think>"
    )


def test_a_template_that_always_thinks_is_closed_and_its_date_is_fixed(tmp_path):
    template = "{{ strftime_now('%Y') }} {{ messages[0].content }}<think>{{ '\n' }}"
    assert rendered(es.load(tiny.save(tmp_path, template=template)), "Hi") == "2025 Hi<think>\n\n</think>\n\n"


def test_the_mean_in_a_chat_leaves_out_the_template():
    acts = es.extract(es.load(tiny.folder(), dtype="float32"), ["user", "Some more words"], chat=True)
    reference, start = Reference(tiny.folder()), len("..user\n")
    for i, text in enumerate(acts.text.values):
        states = reference.run(reference.encode(text, chat=True))[1]["output"]
        expected = [states[:, -1], states[:, start : start + len(text)].mean(1)]
        np.testing.assert_allclose(acts.activation[:, :, i], expected, rtol=1e-3, atol=1e-4)


def test_position_zero_and_one_token_texts_stay_out_of_means_and_norms(tmp_path):
    settings = json.loads((tiny.save(tmp_path) / "tokenizer.json").read_text())
    (tmp_path / "tokenizer.json").write_text(json.dumps(settings | {"post_processor": None}))
    acts = es.extract(es.load(tmp_path, dtype="float32"), ["a", "abcd"])
    reference = Reference(tmp_path)
    one, four = (reference.run(reference.encode(text, chat=False))[1]["output"] for text in ("a", "abcd"))
    assert four.shape[1] == 4
    expected = np.stack([one[:, 0], four[:, 1:].mean(1)], 1)
    np.testing.assert_allclose(acts.activation.sel(pooling="mean"), expected, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(acts.norm, np.median(np.linalg.norm(four[:, 1:], axis=-1), 1), rtol=1e-4)


def test_results_name_their_model_and_settings():
    runs = es.sweep(es.load(tiny.folder(), dtype="float32"), VALENCE, ["Hi"], layers="50%", max_new_tokens=2)
    assert runs.layer.values.tolist() == [2]
    assert runs.attrs["model"] == str(tiny.folder())
    assert [runs.attrs[key] for key in ("model_type", "dtype", "backend")] == ["llama", "float32", "local"]
    assert runs.attrs["transformers_version"] == transformers.__version__
    assert json.loads(runs.attrs["settings"])["sweep"]["chat"] is True


def test_a_repositorys_own_code_runs_only_when_asked(tmp_path):
    config = {"model_type": "novel", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(es.EmosightError, match="trust_remote_code"):
        es.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_what_is_not_a_whole_decoder_is_refused(tmp_path):
    with pytest.raises(es.EmosightError, match="Cannot find the model 'no/such/model'"):
        es.load("no/such/model")
    with pytest.raises(es.EmosightError, match="no config.json"):
        es.load(tmp_path)
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(es.EmosightError, match="not a decoder"):
        es.load(tmp_path)
    config = json.loads((tiny.save(tmp_path) / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 5}))
    with pytest.raises(es.EmosightError, match="no weights for model.layers.4"):
        es.extract(es.load(tmp_path), ["Hello"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (dict(layers=4), "Layer 4 is out of range.*0 to 3"),
        (dict(layers=-1), "count from 0"),
        (dict(alphas=-0.1), "alphas"),
        (dict(alpha=0.1), "Did you mean 'alphas'"),
        (dict(site="input"), "needs unit 'raw'"),
        (dict(samples=2), "needs a temperature"),
        (dict(prompts=["word " * 200]), "context holds 512"),
        (dict(max_new_tokens=600), "600 new ones"),
        (dict(prompts=["Bye</s>"]), "special token"),
        (dict(prompts=[]), "no "),
        (dict(directions=VALENCE.assign_attrs(model="other", model_commit="abc")), "another model: other"),
        (dict(directions=VALENCE[:, :8]), "another model.*8 dimensions"),
        (dict(directions=VALENCE[:2], layers=3), "no vector for layer 3"),
        (dict(directions=VALENCE.drop_vars("norm")), "no 'norm'"),
        (dict(directions=VALENCE * 0), "points nowhere"),
        (dict(alphas=np.arange(1, 2000), temperature=1, samples=1000), "the limit is"),
    ],
)
def test_mistakes_are_refused_before_the_weights_load_and_harm_no_file(arguments, message, tmp_path):
    model, out = es.load(tiny.folder()), tmp_path / "sweep.nc"
    out.write_text("mine")
    arguments = dict(directions=VALENCE, prompts=["Hi"]) | arguments
    with pytest.raises(es.EmosightError, match=message):
        es.sweep(model, **arguments, out=out, overwrite=True)
    assert model.backend._model is None
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("sweep.nc", "mine")]


def test_what_is_no_list_of_interventions_is_refused():
    with pytest.raises(es.EmosightError, match="Steer, Ablate or Clamp, not a NoneType"):
        es.generate(es.load(tiny.folder()), ["Hi."], interventions=None)
