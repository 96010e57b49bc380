"""Runs work on the workers of a dask cluster."""
