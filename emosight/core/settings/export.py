"""Settings of exporting a direction."""

from emosight.core.settings.base import Settings
from emosight.core.settings.engine import Unit
from emosight.core.settings.layers import Layers


class ExportSettings(Settings):
    layer: Layers
    """The layer to steer, such as 16 or 67%. With several, such as 12-16, each gets the whole dose."""
    alpha: float
    """The dose, which is folded into the vector. A negative one pushes toward the low end."""
    unit: Unit = "relative"
    """The dose is a multiple of the layer's residual norm (relative) or of the unit vector (raw)."""
