"""A folder's sweep, as the sections and the explorer read it."""
