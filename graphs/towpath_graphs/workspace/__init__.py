"""A task's workspace: the files that its commands and its file tools share, kept in the job's store."""
