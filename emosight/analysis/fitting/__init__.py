"""What probes, directions and readouts share: targets, folds and held-out scores."""
