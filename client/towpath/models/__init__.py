"""The requests and responses of the job API."""
