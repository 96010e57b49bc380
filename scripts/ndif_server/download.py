"""Put a model in the caller's cache, unless it is there, while there still is a network."""

import sys

from huggingface_hub import snapshot_download, try_to_load_from_cache

if __name__ == "__main__":
    model = sys.argv[1]
    needed = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
    if not all(isinstance(try_to_load_from_cache(model, name), str) for name in needed):
        snapshot_download(model, allow_patterns=[*needed, "generation_config.json"])
