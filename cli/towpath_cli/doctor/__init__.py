"""The checks of `towpath doctor`. None of them starts a server or changes a job."""
