"""The commands, a few related ones to a module."""

JOBS, CONTROL, SERVERS = "Run and read jobs", "Control a job", "Servers and projects"
