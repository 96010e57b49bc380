"""Fitted readouts applied to text."""
