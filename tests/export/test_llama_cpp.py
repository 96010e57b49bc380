"""Real llama.cpp, on the tiny Llama, against transformers with a hook."""

import shutil
import subprocess

import gguf
import numpy as np
import pytest
import tiny
from reference import Reference, adding

import emosight as es

pytestmark = pytest.mark.skipif(
    not shutil.which("llama-debug"), reason="needs llama.cpp's llama-debug on PATH (conda-forge: llama.cpp)"
)


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """The same weights as GGUF, with a tokenizer of single bytes."""
    module, path = Reference(tiny.folder()).module, tmp_path_factory.mktemp("llama") / "tiny.gguf"
    config, writer = module.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_tokenizer_model("llama")
    words = [f"word{i}" for i in range(config.vocab_size - 259)]
    writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{i:02X}>" for i in range(256)), *words])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, tensor in module.state_dict().items():
        weights = tensor.numpy()
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring pairs, and transformers the two halves of a head.
            halves = weights.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights)
    (
        writer.write_header_to_file(),
        writer.write_kv_data_to_file(),
        writer.write_tensors_to_file(),
        writer.close(),
    )
    return path


def llama_cpp(model, folder, *flags):
    """The prompt's tokens, and the logits after them."""
    exact = ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off", "--threads", "1"]
    saving = ["--save-logits", "--logits-output-dir", folder]
    ran = subprocess.run(
        ["llama-debug", "-m", model, "-p", "I sat down.", *exact, *saving, *flags],
        capture_output=True,
        timeout=300,
    )
    assert ran.returncode == 0, ran.stderr
    tokens = np.fromfile(folder / "llamacpp-tiny-tokens.bin", np.int32)
    return tokens.tolist(), np.fromfile(folder / "llamacpp-tiny.bin", np.float32)


@pytest.mark.parametrize("layer", range(1, tiny.DEPTH))
def test_llama_cpp_adds_the_vector_at_the_intended_block_and_no_other(converted, tmp_path, layer):
    direction = tiny.directions().sel(direction="valence")
    vector = es.export(direction, tmp_path / "valence.gguf", layer=layer, alpha=-0.5)
    tokens, logits = llama_cpp(converted, tmp_path, "--control-vector", vector)

    added = -0.5 * direction.norm[layer] * direction[layer]
    places = {block: [adding(block, added)] for block in range(tiny.DEPTH)} | {"nowhere": []}
    errors = {
        place: np.abs(Reference(tiny.folder()).run(tokens, changes)[0][-1].numpy() - logits).max()
        for place, changes in places.items()
    }
    assert errors.pop(layer) < 1e-3
    assert min(errors.values()) > 0.05
