"""Find where a language model represents emotion, steer it, and say how sure each finding is."""

from importlib import import_module
from typing import Any

# Names load on first use, so that analysis and `--help` never wait for torch.
_HOMES = {
    "EmosightError": "core.errors",
    "Steer": "core.interventions",
    "Ablate": "core.interventions",
    "Clamp": "core.interventions",
    "read": "core.netcdf",
    "write": "core.netcdf",
    "read_stimuli": "core.inputs.stimuli",
    "read_prompts": "core.inputs.prompts",
    "export": "core.exchange",
    "read_directions": "core.exchange",
    "load": "engine.model",
    "extract": "study.extraction",
    "sweep": "study.steering.sweeps",
    "generate": "study.generation",
    "read_emobank": "core.inputs.emobank",
    "fit_readout": "analysis.readouts",
    "readout": "study.monitoring.readings",
    "monitor": "study.monitoring.readings",
    "scan": "study.search.scanning",
    "tune": "study.search.tuning",
    "score": "study.judging.scores",
    "rate": "study.judging.scores",
    "run": "study.recipes.runner",
    "probe": "analysis.probes",
    "directions": "analysis.directions",
    "geometry": "analysis.geometry",
    "effects": "analysis.steering.effects",
    "windows": "analysis.steering.windows",
    "controls": "study.steering.controls",
    "stories": "study.atlas.storytelling",
    "atlas": "study.atlas.emotion_atlas",
    "atlas_profile": "study.atlas.emotion_atlas",
    "lens": "study.atlas.logit_lens",
    "suppression": "study.steering.suppressing",
    "behaviour": "study.steering.questioning",
    "read_word_ratings": "core.inputs.labelled",
    "read_signed_prompts": "core.inputs.labelled",
    "read_questions": "core.inputs.labelled",
    "verdicts": "analysis.verdicts",
    "rating_sheet": "reporting.rating_sheet",
    "ratings": "analysis.ratings",
    "report": "reporting.page",
}
__all__ = [*_HOMES, "charts"]


def __getattr__(name: str) -> Any:
    if name == "charts":
        return import_module("emosight.reporting.charts")
    if name not in _HOMES:
        raise AttributeError(f"module 'emosight' has no attribute {name!r}")
    return getattr(import_module(f"emosight.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
