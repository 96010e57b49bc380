"""`es.charts`: each function takes a result and returns one Altair chart."""

from emosight.reporting.charts.answers import behaviour
from emosight.reporting.charts.atlas import (
    atlas_accuracy,
    atlas_alignment,
    atlas_map,
    atlas_profile,
    atlas_ratings,
    atlas_similarity,
)
from emosight.reporting.charts.damping import suppression, suppression_cost
from emosight.reporting.charts.geometry import circumplex, cosine, emergence, reliability, residual_norm
from emosight.reporting.charts.monitoring import circumplex_path, readout_accuracy, token_heatmap
from emosight.reporting.charts.probes import checkpoints, nonlinear_gain, probe_accuracy, transfer
from emosight.reporting.charts.ratings import rated_effect
from emosight.reporting.charts.search import scan, tune
from emosight.reporting.charts.steering import (
    asymmetry,
    coherence,
    dose_response,
    layer_profile,
    relative_dose,
)
from emosight.reporting.charts.steering_checks import controls, scorer_agreement, windows
from emosight.reporting.charts.steering_comparisons import architectures, calibrated, cross_effects

__all__ = [
    "architectures",
    "asymmetry",
    "atlas_accuracy",
    "atlas_alignment",
    "atlas_map",
    "atlas_profile",
    "atlas_ratings",
    "atlas_similarity",
    "behaviour",
    "calibrated",
    "checkpoints",
    "circumplex",
    "circumplex_path",
    "coherence",
    "controls",
    "cosine",
    "cross_effects",
    "dose_response",
    "emergence",
    "layer_profile",
    "nonlinear_gain",
    "probe_accuracy",
    "rated_effect",
    "readout_accuracy",
    "relative_dose",
    "reliability",
    "residual_norm",
    "scan",
    "scorer_agreement",
    "suppression",
    "suppression_cost",
    "token_heatmap",
    "transfer",
    "tune",
    "windows",
]
