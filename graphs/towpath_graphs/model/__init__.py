"""Building a model, shaping its requests, and deciding what counts as its answer."""
