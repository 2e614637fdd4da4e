"""The job API. Routes parse, call and answer."""
