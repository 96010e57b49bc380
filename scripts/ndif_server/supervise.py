"""The first process inside the namespaces: start the server, run the command, pass on its status."""

import os
import shlex
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import server


def write_control(state):
    """A program with which the command can deploy more models and restart the server."""
    control = state / "control"
    words = [sys.executable, "-Es", server.__file__, str(state)]
    control.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    control.chmod(0o700)
    return control


def main(state, model, command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/dev/shm"], check=True)  # Killed processes litter it.
    key = str(uuid.uuid4())
    server.Server.create(state).start(key, model)

    added = {
        "NDIF_HOST": server.HOST,
        "NDIF_API_KEY": key,
        "HF_HUB_OFFLINE": "1",
        "EMOSIGHT_TEST_NDIF": str(write_control(state)),
    }
    try:
        child = subprocess.Popen(command, env=os.environ | added)
    except OSError as error:
        print(f"with-ndif: {error}", file=sys.stderr)
        return 127
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        pid, status = os.wait()  # Orphans become our children too.
        if pid == child.pid:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        server.remove_sockets("sbx|seaweedfs")
