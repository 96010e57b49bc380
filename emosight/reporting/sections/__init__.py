"""The report's sections. Each is called for every folder of a study, and yields nothing where it has no data."""

from collections.abc import Callable, Iterable

from emosight.core.folder import StudyFolder
from emosight.reporting.sections.atlas import emotion_atlas
from emosight.reporting.sections.behaviour import behaviour
from emosight.reporting.sections.blocks import Block
from emosight.reporting.sections.cells import every_cell
from emosight.reporting.sections.monitoring import monitoring
from emosight.reporting.sections.ratings import human_ratings
from emosight.reporting.sections.representation import decoding, shape, training
from emosight.reporting.sections.samples import samples
from emosight.reporting.sections.search import choosing_a_layer
from emosight.reporting.sections.steering import sweep_checks, sweep_comparisons, sweep_effects
from emosight.reporting.sections.suppression import suppression

Section = Callable[[StudyFolder], Iterable[Block]]

# By heading, in the order of the page.
SECTIONS: dict[str, Section] = {
    # A study of several sweeps or models is about these
    "Comparisons": sweep_comparisons,
    "Checkpoints": training,
    # The representation
    "Probes": decoding,
    "Geometry": shape,
    "Emotion atlas": emotion_atlas,
    "Readout and monitoring": monitoring,
    # Steering
    "Choosing a layer": choosing_a_layer,
    "Steering": sweep_effects,
    "Windows and controls": sweep_checks,
    "Human ratings": human_ratings,
    "Sample generations": samples,
    "Every cell": every_cell,
    "Suppression": suppression,
    "Behaviour": behaviour,
}
