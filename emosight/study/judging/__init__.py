"""Scores and coherence of generated text."""
