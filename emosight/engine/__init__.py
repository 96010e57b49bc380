"""Runs the studied model: nnsight traces, here or elsewhere."""
