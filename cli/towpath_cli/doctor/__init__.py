"""The checks of `towpath doctor`. Only the test job, which is optional, starts a server."""
