"""A job's files, as an agent reads them."""
