"""The worker that needs no model."""
