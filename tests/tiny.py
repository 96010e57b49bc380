"""Tiny random models, saved from their configuration and loaded as users' models are."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import torch
import transformers
import xarray as xr
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

DEPTH, HIDDEN = 4, 32
BOS, EOS, TURN = 256, 257, 258
TEMPLATE = (
    "<s>{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>bot\n"
    "{% if enable_thinking is defined and not enable_thinking %}<think></think>{% endif %}{% endif %}"
)
_SHARED = dict(
    vocab_size=384,
    hidden_size=HIDDEN,
    intermediate_size=48,
    num_hidden_layers=DEPTH,
    num_attention_heads=4,
    max_position_embeddings=512,
    initializer_range=0.2,
    bos_token_id=BOS,
    eos_token_id=EOS,
    pad_token_id=None,
)
_GROUPED = _SHARED | dict(num_key_value_heads=2, head_dim=8)
_WINDOWS = dict(sliding_window=5, layer_types=["sliding_attention", "full_attention"] * 2)
_VISION = dict(
    hidden_size=64, intermediate_size=64, num_hidden_layers=DEPTH, num_attention_heads=2, image_size=28
)
FAMILIES = {
    "qwen3": ("qwen3", _GROUPED | dict(head_dim=16)),
    "llama": ("llama", _GROUPED),
    "gpt2": ("gpt2", _SHARED | dict(tie_word_embeddings=False, scale_attn_by_inverse_layer_idx=True)),
    "gpt_neox": ("gpt_neox", _SHARED),
    "qwen2": ("qwen2", _GROUPED),
    "olmo2": ("olmo2", _GROUPED),
    "mistral": ("mistral", _GROUPED | dict(sliding_window=None)),
    "mistral_window": ("mistral", _GROUPED | dict(sliding_window=5)),
    "qwen3_window": ("qwen3", _GROUPED | _WINDOWS | dict(use_sliding_window=True)),
    "gemma2": ("gemma2", _GROUPED | _WINDOWS | dict(attn_logit_softcapping=0.3, final_logit_softcapping=2.0)),
    "gemma3": (
        "gemma3",
        dict(
            text_config=_GROUPED | _WINDOWS,
            vision_config=_VISION | dict(patch_size=14),
            mm_tokens_per_image=4,
        ),
    ),
    "mixtral": ("mixtral", _GROUPED | dict(num_local_experts=4)),
    "qwen3_moe": (
        "qwen3_moe",
        _GROUPED | dict(num_experts=4, num_experts_per_tok=2, moe_intermediate_size=16),
    ),
    "granite": ("granite", _GROUPED | dict(embedding_multiplier=3.0, logits_scaling=2.0)),
    "phi3": ("phi3", _GROUPED),
    "opt": ("opt", _SHARED | dict(ffn_dim=48, init_std=0.2, pad_token_id=383, tie_word_embeddings=False)),
    "bloom": ("bloom", _SHARED | dict(tie_word_embeddings=False)),
    "lfm2": ("lfm2", _GROUPED | dict(layer_types=["conv", "full_attention"] * 2)),
    "mamba": ("mamba", _SHARED | dict(state_size=4, tie_word_embeddings=False)),
}
_ROOT = Path(tempfile.mkdtemp(prefix="emosight-models-"))
atexit.register(shutil.rmtree, _ROOT, ignore_errors=True)


def tokenizer(template=TEMPLATE):
    """One token for each byte, with a BOS and no pad token. Ids from 259 on are words, so all ids decode."""
    vocabulary = {char: i for i, char in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    vocabulary |= {"<s>": BOS, "</s>": EOS, "<|turn|>": TURN} | {f"Ġw{i}": i for i in range(259, 384)}
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", BOS)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens=["<|turn|>"],
        chat_template=template,
    )


def save(folder, family="llama", seed=0, template=TEMPLATE, uneven=False, **overrides):
    """Its generation settings sample and penalise, which emosight must ignore; its many stop tokens end rows early."""
    model_type, settings = FAMILIES[family]
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(model_type, **settings | overrides)
    module = transformers.AutoModelForCausalLM.from_config(config)
    if uneven:  # new models have gains of 1 and biases of 0, which would hide a mix-up among them
        for vector in (parameter for parameter in module.parameters() if parameter.ndim == 1):
            vector.data += 0.3 * torch.randn_like(vector)
    module.generation_config = transformers.GenerationConfig(
        do_sample=True, temperature=0.6, top_k=5, repetition_penalty=1.5, eos_token_id=[EOS, *range(360, 384)]
    )
    module.save_pretrained(folder)
    tokenizer(None if family in ("gpt2", "gpt_neox") else template).save_pretrained(folder)
    return Path(folder)


@cache
def folder(family="llama", seed=0):
    """A model's folder, made once for the whole test run. Do not change it."""
    return save(_ROOT / f"{family}-{seed}", family, seed)


def directions(seed=0, names=("valence", "arousal")):
    """Random unit vectors with norms, and no provenance."""
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(len(names), DEPTH, HIDDEN)).astype(np.float32)
    return xr.DataArray(
        vectors / np.linalg.norm(vectors, axis=-1, keepdims=True),
        dims=("direction", "layer", "hidden"),
        coords={
            "direction": list(names),
            "layer": range(DEPTH),
            "norm": ("layer", np.linspace(4.0, 10.0, DEPTH)),
            "neutral": (("direction", "layer"), random.normal(size=(len(names), DEPTH))),
        },
        name="vector",
    )
