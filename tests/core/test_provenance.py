import pytest

from emosight.core.errors import EmosightError
from emosight.core.provenance import require_same_model
from emosight.core.store import model_identity

REMOTE = {"model": "lab/model", "model_commit": "unknown", "dtype": "bfloat16", "backend": "ndif"}


def test_revisions_tell_models_apart_where_the_commit_is_unknown():
    early, late = (REMOTE | {"model_revision": step} for step in ("step0", "step512"))
    assert model_identity(early) != model_identity(late)
    with pytest.raises(EmosightError, match="another model: lab/model@step0.*lab/model@step512"):
        require_same_model("directions", early, late)
    assert model_identity(REMOTE | {"model_revision": "main"}) == model_identity(
        REMOTE | {"model_revision": ""}
    )
