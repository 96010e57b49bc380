"""Start the parts of an NDIF server. As a program, deploy more models on it or restart it."""

import argparse
import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
from huggingface_hub import constants

HERE = Path(__file__).resolve().parent
HOST = "http://127.0.0.1:5001"
PATIENCE = 600  # Seconds for any one part to come up.
# A restart loses the queue and whatever was running. The keys and the object store outlive it.
RESTARTED = ("api", "ray", "redis")
# Postgres refuses to run as root.
UNPRIVILEGED = ("unshare", "--map-user=1", "--map-group=1")
# Keep freed memory, as a GPU's allocator does. Otherwise every step faults its cache in afresh.
MALLOC = ("mmap_max=0", f"trim_threshold={2**32}", "arena_max=1")


class Server:
    """A server whose settings, logs and process ids are files in `state`."""

    def __init__(self, state):
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            sys.exit(
                "with-ndif: Ray listens on every interface, so it may start only where loopback is alone."
            )
        self.state = state
        self.env = json.loads((state / "env.json").read_text())

    @classmethod
    def create(cls, state):
        (state / "ray_bootstrap_config.yaml").write_text("{max_workers: 0, provider: {type: local}}")
        (state / "nnsight.yaml").write_text("APP: {PYMOUNT: false}")  # Or uploads over 1 MiB fail.
        (state / "models.json").write_text("{}")
        env = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(state),
            "TMPDIR": str(state),
            "PYTHONPATH": str(HERE),
            "HF_HUB_CACHE": constants.HF_HUB_CACHE,
            "HF_HUB_OFFLINE": "1",
            "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(len(os.sched_getaffinity(0)))),
            "OMP_WAIT_POLICY": "passive",  # The model and the sandbox take turns on the same cores.
            "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in MALLOC),
            "NNSIGHT_CONFIG": str(state / "nnsight.yaml"),
            "GRPC_ENABLE_FORK_SUPPORT": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_TMPDIR": str(state),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_memory_monitor_refresh_ms": "0",
            "RAY_raylet_start_wait_time_s": str(PATIENCE),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "ndif",
            "AWS_SECRET_ACCESS_KEY": (secret := secrets.token_hex(16)),
            "NDIF_OBJECT_STORE_ACCESS_KEY": "ndif",
            "NDIF_OBJECT_STORE_SECRET_KEY": secret,
            # SeaweedFS names sockets in /tmp after its ports, so servers that run side by side must differ.
            "NDIF_OBJECT_STORE_URL": f"http://127.0.0.1:{20000 + 4 * secrets.randbelow(500)}",
            "NDIF_POSTGRES_URL": "postgresql://ndif@127.0.0.1:5432/postgres",
            "NDIF_HOST": HOST,
            "NDIF_MODEL_IMPORT_PATH": "cpu_actors.Model",
            "NDIF_CONTROLLER_IMPORT_PATH": "cpu_actors.Controller",
            "NDIF_DEFAULT_PADDING_BIAS": str(2 * 2**30),  # Room for a request, near an 8B model's.
            "NDIF_SANDBOX_POOL_SIZE": "1",
            "NDIF_AUTOSCALING_MAX_REPLICAS": "1",
            "NDIF_STATUS_TTL_S": "1",
        }
        (state / "env.json").write_text(json.dumps(env))
        return cls(state)

    def spawn(self, name, *command):
        with (self.state / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                command,
                env=self.env,
                cwd=self.state,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        (self.state / f"{name}.pid").write_text(str(process.pid))
        return process

    def fail(self, name):
        log = (self.state / f"{name}.log").read_text()
        sys.exit(f"with-ndif: {name} did not start. Its log ends:\n{log[-4000:]}")

    def run(self, name, *command):
        with suppress(subprocess.TimeoutExpired):
            if self.spawn(name, *command).wait(PATIENCE) == 0:
                return
        self.fail(name)

    def wait_for(self, name, process, ready):
        deadline = time.monotonic() + PATIENCE
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if ready():
                    return
            time.sleep(0.2)
        self.fail(name)

    def logged(self, name, text):
        return text in (self.state / f"{name}.log").read_text()

    def start(self, key, model):
        store = self.start_object_store()
        self.start_keys(key)
        self.start_compute({model_key(model): {"dtype": "float32"}})
        self.wait_for("store", store, lambda: httpx.get(self.env["NDIF_OBJECT_STORE_URL"], trust_env=False))

    def start_object_store(self):
        port = httpx.URL(self.env["NDIF_OBJECT_STORE_URL"]).port
        ports = [f"-{part}.port={port + i}" for i, part in enumerate(("s3", "master", "volume", "filer"))]
        limits = ["-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=100MiB"]
        sockets = ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
        return self.spawn(
            "store", "weed", "server", "-s3", "-dir=.", "-ip=127.0.0.1", *ports, *limits, *sockets
        )

    def start_keys(self, key):
        self.run("initdb", *UNPRIVILEGED, "initdb", "-D", "keys", "-U", "ndif", "-A", "trust", "--no-sync")
        options = "-k '' -c shared_memory_type=mmap -c dynamic_shared_memory_type=mmap"
        self.run(
            "postgres", *UNPRIVILEGED, "pg_ctl", "start", "-D", "keys", "-t", str(PATIENCE), "-o", options
        )
        variables = ["-v", "ON_ERROR_STOP=1", "-v", f"key={key}"]
        self.run("psql", "psql", *variables, "-f", HERE / "keys.sql", self.env["NDIF_POSTGRES_URL"])

    def start_compute(self, models):
        self.spawn("redis", "redis-server", "--bind", "127.0.0.1", "--save", "")
        resources = {"head": 10, "cuda_memory_bytes": 2**36, "cpu_memory_bytes": 2**36}
        (self.state / "ray.log").unlink(missing_ok=True)
        ray = self.spawn(
            "ray",
            *("ray", "start", "--head", "--block", "--port=6385", "--node-ip-address=127.0.0.1"),
            *("--num-cpus=0", "--num-gpus=1", f"--resources={json.dumps(resources)}"),
            *("--include-dashboard=true", "--disable-usage-stats", f"--object-store-memory={2**28}"),
        )
        self.wait_for("ray", ray, lambda: self.logged("ray", "Ray runtime started"))
        api = self.spawn(
            "api",
            *("gunicorn", "--config=python:ndif.services.api.gunicorn_conf", "ndif.services.api.app:app"),
            f"--bind={HOST.removeprefix('http://')}",
        )
        self.deploy(models)
        self.wait_for("api", api, lambda: httpx.get(f"{HOST}/status", trust_env=False).is_success)

    @property
    def models(self):
        return json.loads((self.state / "models.json").read_text())

    def deploy(self, models):
        self.run("deploy", "python", HERE / "deploy.py", json.dumps(models))
        (self.state / "models.json").write_text(json.dumps(self.models | models))

    def restart(self):
        """Kill the server without warning, and bring it back with the same models."""
        remove_sockets("sbx")
        for name in RESTARTED:
            parent = psutil.Process(int((self.state / f"{name}.pid").read_text()))
            for process in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.start_compute(self.models)


def remove_sockets(owners):
    """The sandbox and SeaweedFS keep sockets in /tmp. The kernel lists only this namespace's."""
    for path in re.findall(rf"/tmp/(?:{owners})-[\w-]+\.sock", Path("/proc/net/unix").read_text()):
        Path(path).unlink(missing_ok=True)


def model_key(name):
    identity = {"repo_id": name, "revision": None, "task": "text-generation"}
    return f"nnsight.modeling.transformers.TransformersModel:{json.dumps(identity)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("state", type=Path)
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("restart")
    deploy = actions.add_parser("deploy")
    deploy.add_argument("model", help="a model in the cache, or the full path of a folder")
    deploy.add_argument("--dtype", default="float32")
    deploy.add_argument("--time-limit", type=float, help="seconds that one request may run")
    given = parser.parse_args()
    server = Server(given.state)
    if given.action == "restart":
        server.restart()
    else:
        server.deploy(
            {model_key(given.model): {"dtype": given.dtype, "execution_timeout_seconds": given.time_limit}}
        )


if __name__ == "__main__":
    main()
