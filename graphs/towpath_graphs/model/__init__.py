"""Model calls: building a model, and what counts as its answer."""
