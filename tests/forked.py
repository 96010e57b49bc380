"""Processes that start at once: a server imports the slow libraries one time, and forks."""

import multiprocessing

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "distributed",
        "emosight.study.extraction",
        "emosight.study.judging.scores",
        "emosight.study.steering.sweeps",
        "transformers.models.auto.modeling_auto",
        "transformers.models.auto.tokenization_auto",
        "transformers.models.llama.modeling_llama",
    ]
)
Pipe = _CONTEXT.Pipe


def start(function, *arguments):
    """`function` must come from a module that the new process can import, which test modules are not."""
    process = _CONTEXT.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process
