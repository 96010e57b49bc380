"""The commands. Each is a few lines around the API function of the same name."""
