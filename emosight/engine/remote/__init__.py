"""Run work on an NDIF server."""
