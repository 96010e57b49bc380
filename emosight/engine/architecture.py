"""What the engine needs to know about a model's structure."""

import inspect
from dataclasses import dataclass
from typing import Any

from torch import nn

from emosight.core.errors import EmosightError

# Families whose blocks mix positions only through plain causal attention. Each is tested against transformers.
PACKABLE = {"llama", "qwen2", "qwen3", "mistral", "olmo2", "gpt2", "gpt_neox"}
_BLOCK_KINDS = ("layer_types", "layers_block_type", "block_types")
_ATTENTION = {"full_attention", "sliding_attention", "chunked_attention"}


@dataclass(frozen=True)
class Architecture:
    blocks: str
    """The path of the list of blocks; `embedding`, `head` and `rotary` are paths too."""
    embedding: str
    head: str
    rotary: str | None
    depth: int
    hidden: int
    vocabulary: int
    context: int | None
    parameters: int
    cached_values: int
    """Keys and values that one token leaves in all blocks together."""
    packable: bool
    """The fast loop is exact for it."""
    paddable: bool
    """Padding on the left cannot change what it writes."""
    soft_capped: bool
    """It caps attention scores, which only eager attention does: the fused kernel has no cap."""
    plain_head: bool
    """The head's output is the logits, with no cap or scale after it."""

    @classmethod
    def of(cls, module: Any) -> "Architecture":
        config = module.config.get_text_config()
        paths = {id(child): path for path, child in module.named_modules()}
        blocks = _find_blocks(module, config.num_hidden_layers)
        head = module.get_output_embeddings()
        rotary = getattr(module.base_model, "rotary_emb", None)
        rope = getattr(config, "rope_parameters", None) or {}
        kinds = {kind for key in _BLOCK_KINDS for kind in getattr(config, key, None) or ()}
        heads = getattr(config, "num_attention_heads", 1)
        key_width = (getattr(config, "num_key_value_heads", None) or heads) * (
            getattr(config, "head_dim", None) or config.hidden_size // heads
        )
        context = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
        if rope.get("rope_type") == "longrope":
            # Beyond this, one long row would switch the positions of every row in its batch.
            context = rope.get("original_max_position_embeddings", context)
        return cls(
            blocks=paths[id(blocks)],
            embedding=paths[id(module.get_input_embeddings())],
            head=paths[id(head)],
            rotary=paths.get(id(rotary)),
            depth=len(blocks),
            hidden=config.hidden_size,
            vocabulary=head.weight.shape[0],
            context=context,
            parameters=_size(module),
            cached_values=2 * len(blocks) * key_width,
            packable=module.config.model_type in PACKABLE
            and type(module).__module__.startswith("transformers.")
            and not getattr(config, "sliding_window", None),
            paddable=kinds <= _ATTENTION and "position_ids" in inspect.signature(module.forward).parameters,
            soft_capped=bool(getattr(config, "attn_logit_softcapping", None)),
            plain_head=not any(
                value for key, value in config.to_dict().items() if "logit" in key or "head_multiplier" in key
            ),
        )


def _find_blocks(module: Any, depth: int) -> nn.ModuleList:
    """The text decoder's largest list of `depth` modules: a vision tower or a list of experts may be as long."""
    decoder = module.get_decoder()
    lists = [child for child in decoder.modules() if isinstance(child, nn.ModuleList) and len(child) == depth]
    if not lists:
        raise EmosightError(f"Cannot find the {depth} blocks of this {module.config.model_type} model.")
    return max(lists, key=_size)


def _size(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())
