"""Run the quickstart with --remote from a model cache that holds no weights of the studied model.

    scripts/with-ndif python benchmarks/remote_quickstart.py -o runs/remote

Arguments go on to `emosight run`. The quickstart's scorer must be in your cache already.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

STUDIED = "models--HuggingFaceTB--SmolLM2-135M-Instruct"
SCORER = "models--distilbert--distilbert-base-uncased-finetuned-sst-2-english"


def main():
    if "EMOSIGHT_TEST_NDIF" not in os.environ:
        sys.exit("Run this through scripts/with-ndif.")
    with tempfile.TemporaryDirectory() as cache:
        weights = shutil.ignore_patterns("blobs", "*.safetensors", "*.bin", "onnx")
        shutil.copytree(Path(HF_HUB_CACHE, STUDIED), Path(cache, STUDIED), ignore=weights)
        size = sum(file.stat().st_size for file in Path(cache).rglob("*") if file.is_file())
        Path(cache, SCORER).symlink_to(Path(HF_HUB_CACHE, SCORER))

        start = time.perf_counter()
        command = [sys.executable, "-m", "emosight", "run", "quickstart", "--remote", *sys.argv[1:]]
        subprocess.run(command, env=os.environ | {"HF_HUB_CACHE": cache}, check=True)
        print(
            f"{time.perf_counter() - start:.0f} s, with {size / 1e6:.1f} MB of the studied model in the cache."
        )


if __name__ == "__main__":
    main()
