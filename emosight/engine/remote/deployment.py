"""Find a model among those that a server has deployed, and check that we can talk to it."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from emosight.core.errors import EmosightError
from emosight.core.provenance import UNKNOWN
from emosight.engine.remote.client import Client


class NotDeployed(EmosightError):
    pass


@dataclass(frozen=True)
class Deployment:
    model_key: str
    revision: str
    dtype: str
    replicas: int
    time_limit: float | None
    """Seconds that one request may run."""
    allotted: int | None
    """Bytes of GPU memory, for the weights and a request together."""

    @property
    def itemsize(self) -> int:
        """Of its activations. Quantised models compute in half precision."""
        return 4 if self.dtype == "float32" else 2

    def room(self, parameters: int) -> float:
        """Bytes that a pass should stay under. By default, NDIF allots 15% and 500 MiB beyond the weights."""
        weights = parameters * self.itemsize
        stated = (self.allotted or 0) - weights
        return 0.7 * (stated if stated > 0 else 0.15 * weights + 500 * 2**20)


def find_deployment(client: Client, name: str, revision: str | None) -> Deployment:
    """The server's own key is used, because it tells revision None from "main" and users do not."""
    revision = revision or "main"
    served = [entry for entry in client.get("/status").get("deployments", {}).values() if _generates(entry)]
    matches = [e for e in served if (_name(e).casefold(), _revision(e)) == (name.casefold(), revision)]
    if not matches:
        others = sorted({_label(_name(entry), _revision(entry)) for entry in served})
        raise NotDeployed(
            f"{_label(name, revision)} is not deployed on NDIF at {client.host}. "
            f"Deployed now: {', '.join(others) or 'nothing'}."
        )
    best = min(matches, key=lambda entry: (entry.get("application_state") != "RUNNING", entry["model_key"]))
    return Deployment(
        model_key=best["model_key"],
        revision=revision,
        dtype=best.get("dtype") or UNKNOWN,
        replicas=sum(entry["model_key"] == best["model_key"] for entry in matches),
        time_limit=best.get("execution_timeout_seconds"),
        allotted=best.get("size_bytes"),
    )


def require_compatible(client: Client) -> None:
    """Requests hold nnsight's own objects, which change between its minor versions. Python's may differ."""
    ours, theirs = version("nnsight"), client.get("/env").get("packages", {}).get("nnsight")
    if theirs and theirs.split(".")[:2] != ours.split(".")[:2]:
        raise EmosightError(
            f"NDIF at {client.host} runs nnsight {theirs}, which cannot read requests from nnsight {ours}."
        )


def _generates(entry: dict[str, Any]) -> bool:
    """COLD models are merely on the server's disk."""
    return entry.get("deployment_level") in ("HOT", "WARM") and entry.get("task") == "text-generation"


def _name(entry: dict[str, Any]) -> str:
    return json.loads(entry["model_key"].partition(":")[2])["repo_id"]


def _revision(entry: dict[str, Any]) -> str:
    return entry.get("revision") or "main"


def _label(name: str, revision: str) -> str:
    return name if revision == "main" else f"{name} (revision {revision})"
