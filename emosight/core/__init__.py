"""What every other layer stands on: errors, settings, inputs, provenance and storage."""
