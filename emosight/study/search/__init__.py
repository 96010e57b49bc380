"""Choosing a layer and a dose without a full sweep."""
