"""Turns work into a request's bytes, and the server's reply into results."""

from collections.abc import Sequence
from typing import Any

import nnsight
import numpy as np
from nnsight.modeling.transformers import TransformersModel
from nnsight.schema.request import RequestModel

from emosight.engine import general, traces
from emosight.engine.architecture import Architecture
from emosight.engine.checkpoint import Checkpoint
from emosight.engine.remote import sandbox
from emosight.engine.remote.sandbox import run_passes
from emosight.engine.work import Forward, Generate, Results, Work

# The server's model keeps its generation config, of which only the stop tokens may apply.
PLAIN_DECODING = {
    "num_beams": 1,
    "num_return_sequences": 1,
    "min_length": 0,
    "repetition_penalty": 1.0,
    "encoder_repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "remove_invalid_values": False,
    "return_dict_in_generate": False,
} | dict.fromkeys(
    [
        *("min_new_tokens", "max_time", "stop_strings", "exponential_decay_length_penalty"),
        *("bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias"),
        *("forced_bos_token_id", "forced_eos_token_id", "guidance_scale", "penalty_alpha"),
        *("watermarking_config", "cache_implementation", "prefill_chunk_size"),
    ]
)


class Payloads:
    def __init__(self, checkpoint: Checkpoint, architecture: Architecture) -> None:
        self._architecture = architecture
        self._model = TransformersModel(
            checkpoint.name,
            task="text-generation",
            tokenizer=checkpoint.tokenizer(),
            **checkpoint.options | ({"attn_implementation": "eager"} if architecture.soft_capped else {}),
        )
        # Always stated, because the server keeps whichever its last user asked for.
        self.env = {"attn_implementation": self._model.attn_implementation}
        for module in (general, traces, sandbox):
            nnsight.register(module)

    def of(self, batches: Sequence[Work]) -> bytes:
        """One request that makes a pass over each batch."""
        body = batches[0].body if batches and isinstance(batches[0], Forward) else None
        model, passes, payloads = self._model, [self._prepare(batch) for batch in batches], []
        with model.session(backend=lambda tracer: payloads.append(RequestModel.serialize(tracer, True))):
            outputs = nnsight.save(run_passes(model, body, passes))  # noqa: F841  read in `results_of`
        return payloads[0]

    def _prepare(self, batch: Work) -> tuple[general.Inputs, traces.Job]:
        if isinstance(batch, Forward):
            return general.prepare_forward(self._architecture, batch)
        assert isinstance(batch, Generate)
        inputs, job = general.prepare_generation(self._architecture, batch)
        # In the sandbox, writing a block's input would put a copy in the place of the cache.
        return PLAIN_DECODING | inputs, job | {"entry": (self._architecture.embedding, "output")}


def results_of(work: Work, saved: dict[str, Any]) -> Results:
    """For the rows of all of a request's passes, in their order."""
    if isinstance(work, Generate):
        passes = [general.generation_results(work, output) for output in saved["outputs"]]
        passes = [results | {"finite": np.all(results["finite"], axis=1)} for results in passes]
    else:
        passes = [{name: values.numpy() for name, values in output.items()} for output in saved["outputs"]]
    return {name: np.concatenate([results[name] for results in passes]) for name in passes[0]}
