"""Scorers: models that rate text."""
