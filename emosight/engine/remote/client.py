"""NDIF's HTTP interface, with retries, deadlines, and messages that never hold the key."""

import io
import sys
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import httpx
import tenacity
import torch
import zstandard
from nnsight import CONFIG
from nnsight.schema.request import RequestModel
from nnsight.schema.response import ResponseModel

from emosight.core.errors import EmosightError
from emosight.engine.remote.faults import TooLong

# In seconds. The last attempt starts within the patience, so any fault is reported within two minutes.
ATTEMPT = 30
PATIENCE = 80
FIRST_PATIENCE = 5  # A host that has never answered is more likely misspelt than restarting.

KEY_HELP = "Get one at https://login.ndif.us, then set NDIF_API_KEY or run `nnsight login`."


@dataclass
class Traffic:
    """Jobs submitted, and the bytes of their payloads and results."""

    requests: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0


class Client:
    """Talks to the host, and with the key, that nnsight is configured for."""

    def __init__(self) -> None:
        self.traffic = Traffic()
        self._key = (CONFIG.API.APIKEY or "").strip()
        self._url = CONFIG.API.HOST.rstrip("/")
        self._patience = FIRST_PATIENCE
        try:
            address = httpx.URL(self._url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise EmosightError("NDIF_HOST must be an address such as https://api.ndif.us.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise EmosightError(f"The NDIF API key holds characters that no key has. {KEY_HELP}")
        self.host = str(address.copy_with(userinfo=b""))
        self._http = httpx.Client(timeout=ATTEMPT, limits=httpx.Limits(max_keepalive_connections=0))

    def redact(self, text: str) -> str:
        return text.replace(self._key, "<key>") if self._key else text

    def get(self, path: str) -> dict[str, Any]:
        return self._read(self._call("GET", path))

    def submit(self, model_key: str, env: dict[str, Any], payload: bytes) -> str:
        """Queue a job and return its id."""
        envelope = RequestModel(model_key=model_key, compress=True, env=env).metadata()
        reply = self._read(self._call("POST", "/request", data={"data": envelope}, files={"blob": payload}))
        self.traffic.requests += 1
        self.traffic.bytes_sent += len(payload)
        return reply["id"]

    def poll(self, job: str) -> ResponseModel | None:
        """A job's latest state, or None if the server has no record of it."""
        response = self._call("GET", f"/response/{job}")
        if response.status_code == httpx.codes.NOT_FOUND:
            return None
        state = ResponseModel.model_validate(self._read(response))
        state.description = self.redact(state.description)
        return state

    def download(self, url: str) -> dict[str, Any] | None:
        """What a job saved, or None if its link has expired. The object store gets no key."""
        response = self._persist("GET", url)
        if not response.is_success:
            return None
        self.traffic.bytes_received += len(response.content)
        content = io.BytesIO(zstandard.decompress(response.content))
        return torch.load(content, map_location="cpu", weights_only=True)

    def _call(self, method: str, path: str, **body: Any) -> httpx.Response:
        headers = {"nnsight-version": version("nnsight"), "python-version": sys.version.split()[0]}
        if self._key:
            headers["ndif-api-key"] = self._key
        return self._persist(method, self._url + path, headers=headers, **body)

    def _persist(self, method: str, url: str, **request: Any) -> httpx.Response:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(httpx.RequestError) | tenacity.retry_if_result(_is_busy),
            wait=tenacity.wait_random_exponential(multiplier=0.5, min=0.2, max=8),
            stop=tenacity.stop_before_delay(self._patience),
        )
        try:
            response = retrying(self._http.request, method, url, **request)
        except tenacity.RetryError as error:
            last = error.last_attempt
            fault = last.exception()
            cause = (str(fault) or type(fault).__name__) if fault else _detail(last.result())
            raise EmosightError(
                f"NDIF at {self.host} is not answering ({self.redact(cause)}). "
                "Check NDIF_HOST and your connection, then run again: stored work is kept."
            ) from None
        self._patience = PATIENCE
        return response

    def _read(self, response: httpx.Response) -> dict[str, Any]:
        detail = "" if response.is_success else self.redact(_detail(response))
        if response.status_code in (401, 403) or "API key" in detail:
            fault = "rejected the API key" if self._key else "needs an API key"
            raise EmosightError(f"NDIF at {self.host} {fault}. {KEY_HELP}")
        if response.status_code == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
            raise TooLong(detail)
        if detail:
            raise EmosightError(f"NDIF at {self.host} refused the request ({detail}).")
        if not isinstance(body := _json(response), dict):
            raise EmosightError(f"{self.host} does not answer as an NDIF server does. Check NDIF_HOST.")
        return body


def _is_busy(response: httpx.Response) -> bool:
    return response.is_server_error or response.status_code in (408, 429)


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None


def _detail(response: httpx.Response) -> str:
    body = _json(response)
    reason = body.get("detail") if isinstance(body, dict) else None
    return f"HTTP {response.status_code}: {reason or response.reason_phrase}"
