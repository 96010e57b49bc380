"""What the engine's benchmarks have in common: models, the peers' ways of steering, and the table."""

import json
import platform
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
import transformers
import xarray as xr

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QWEN3_8B = dict(
    vocab_size=151_936,
    hidden_size=4096,
    intermediate_size=12_288,
    num_hidden_layers=36,
    num_attention_heads=32,
    num_key_value_heads=8,
    head_dim=128,
    max_position_embeddings=40_960,
    rope_parameters={"rope_type": "default", "rope_theta": 1e6},
    tie_word_embeddings=False,
    eos_token_id=[151_645, 151_643],
    dtype="bfloat16",
)
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def save_random_qwen3(folder, tokenizer, device="cpu", **sizes):
    """Random weights from Qwen3-8B's configuration, written a tensor at a time so that they never fill memory."""
    from safetensors.torch import save_file

    folder = Path(folder)
    config = transformers.Qwen3Config(**QWEN3_8B | sizes)
    if (folder / "config.json").exists():
        return folder
    tokenizer.save_pretrained(folder)
    with torch.device("meta"):
        shapes = {name: p.shape for name, p in transformers.Qwen3ForCausalLM(config).named_parameters()}
    torch.manual_seed(0)
    files = {name: f"model-{i:05}.safetensors" for i, name in enumerate(shapes)}
    for name, shape in shapes.items():
        weight = torch.ones(shape) if len(shape) == 1 else torch.randn(shape, device=device).mul_(0.02)
        save_file({name: weight.bfloat16().cpu()}, folder / files[name], {"format": "pt"})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))
    config.save_pretrained(folder)
    return folder


def random_directions(depth, hidden):
    vectors = np.random.default_rng(0).normal(size=(depth, hidden)).astype(np.float32)
    return xr.DataArray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), dims=("layer", "hidden"))


class Peer:
    """Plain transformers. A cell is (layer, the vector to add to that block's output)."""

    def __init__(self, name, dtype, device="cpu"):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.module = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype, device_map=device)

    @torch.inference_mode()
    def write(self, prompts, steps, ignore_eos, **options):
        turns = [[{"role": "user", "content": prompt}] for prompt in prompts]
        inputs = self.tokenizer.apply_chat_template(
            turns, add_generation_prompt=True, enable_thinking=False, padding=True, return_tensors="pt"
        ).to(self.module.device)
        options |= {"eos_token_id": None} if ignore_eos else {}
        written = self.module.generate(**inputs, max_new_tokens=steps, do_sample=False, **options)
        return self.tokenizer.batch_decode(written[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)

    def hand_batched(self, cells, prompts, steps, ignore_eos, rows=None, **options):
        """As many cells as make `rows` rows in each `generate` call, with hooks on row slices."""
        per_call = max(1, rows // len(prompts)) if rows else len(cells)
        texts = []
        for first in range(0, len(cells), per_call):
            some = cells[first : first + per_call]
            with ExitStack() as hooks:
                for i, (layer, vector) in enumerate(some):
                    span = slice(i * len(prompts), (i + 1) * len(prompts))
                    push = vector.to(self.module.device, self.module.dtype)

                    def add(_, __, hidden, span=span, push=push):
                        hidden[span] += push

                    hooks.enter_context(self.module.model.layers[layer].register_forward_hook(add))
                texts += self.write(prompts * len(some), steps, ignore_eos, **options)
        return texts

    def steering_vectors(self, cells, prompts, steps, ignore_eos):
        from steering_vectors import SteeringVector

        texts = []
        for layer, vector in cells:
            with SteeringVector({layer: vector.to(self.module.dtype)}).apply(self.module):
                texts += self.write(prompts, steps, ignore_eos)
        return texts


def timed(function, *args, **options):
    start = time.perf_counter()
    result = function(*args, **options)
    return time.perf_counter() - start, result


def machine():
    device = (
        torch.cuda.get_device_name() if torch.cuda.is_available() else f"{torch.get_num_threads()} threads"
    )
    return (
        f"{platform.machine()}, {device}, torch {torch.__version__}, transformers {transformers.__version__}"
    )
