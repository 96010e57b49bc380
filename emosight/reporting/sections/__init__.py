"""The report's sections. Each is called for every folder of a study, and yields nothing where it has no data."""

from collections.abc import Callable, Iterable

from emosight.core.folder import StudyFolder
from emosight.reporting.sections.blocks import Block
from emosight.reporting.sections.ratings import human_ratings
from emosight.reporting.sections.samples import samples

Section = Callable[[StudyFolder], Iterable[Block]]

# By heading, in the order of the page.
SECTIONS: dict[str, Section] = {
    # The representation
    # Steering
    "Human ratings": human_ratings,
    "Sample generations": samples,
    # Comparisons between sweeps and models
}
