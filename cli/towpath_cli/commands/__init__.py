"""The commands, a few related ones to a module."""

JOBS, CONTROL, HOSTING = "Run and read jobs", "Control a job", "Servers and projects"
