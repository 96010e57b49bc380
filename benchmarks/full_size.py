"""Qwen3-8B at full size, with random weights, through the command line: time and peak memory.

    python benchmarks/full_size.py FOLDER

FOLDER keeps the 16 GB of weights. Linux only.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import transformers
from peers import SMOL, save_random_qwen3

import emosight as es

folder = save_random_qwen3(sys.argv[1], transformers.AutoTokenizer.from_pretrained(SMOL)).resolve()
weights = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
COMMANDS = [
    ["extract", "--model", folder, "-o", "activations.nc"],
    ["directions", "activations.nc", "-o", "directions.nc"],
    ["sweep", "directions.nc", "--model", folder, "--prompts", "prompts.txt", "--layers", "12,19,35"]
    + ["--alphas", "0.2", "--max-new-tokens", "8", "-o", "sweep.nc"],
]
with tempfile.TemporaryDirectory() as work:
    Path(work, "prompts.txt").write_text("\n".join(es.read_prompts()[:4]))
    for command in COMMANDS:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "emosight", *command], cwd=work, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        peak = usage.ru_maxrss * 1024
        seconds = time.perf_counter() - start
        print(
            f"{command[0]:10} {seconds:4.0f} s, peak {peak / 1e9:.1f} GB, {peak / weights:.2f}x the weights"
        )
        if status:
            sys.exit(f"{command[0]} failed")
