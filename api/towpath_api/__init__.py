"""The job API, its reconciler and its pages. A project names `towpath_api.app:app` and `towpath_api.auth:auth`."""

__all__: list[str] = []
