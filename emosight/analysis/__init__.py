"""Statistics on stored results. Needs no model and no torch."""
