"""What commands print. Results go to stdout and all else to stderr."""
