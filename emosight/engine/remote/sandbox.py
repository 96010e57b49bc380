"""What a request runs on the server. It travels as source, with the functions that it calls."""

from collections.abc import Callable
from typing import Any

from emosight.engine.general import Inputs, trace_generation
from emosight.engine.traces import Job


def run_passes(model: Any, body: Callable[..., Any] | None, passes: list[tuple[Inputs, Job]]) -> list[Any]:
    """Each pass through `body`, or through generation if there is none."""
    return [_forward(model, body, *one) if body else trace_generation(model, *one) for one in passes]


def _forward(model: Any, body: Callable[..., Any], inputs: Inputs, job: Job) -> Any:
    # After `tracer.stop()`, the sandbox fails the request's next trace. So every pass runs to its end.
    with model.trace(**inputs):
        result = body(model, job)
        if "wanted" not in job:
            head = model.get(job["head"])
            head.input = head.input[:1, :1].clone()
    return result
