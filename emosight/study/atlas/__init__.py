"""One vector for each of many emotions, from stories."""
