"""What the API and the graphs keep in the host's store. This is stored format, not a public Python API."""

__all__: list[str] = []
