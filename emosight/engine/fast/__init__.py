"""The fast path: the model's own modules, with attention and the decode loop supplied by the engine."""
