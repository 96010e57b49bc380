"""Each step's settings, defined once for the API, the command line and recipes."""
