"""The steps of a study that need a model, and the recipes that chain them."""
