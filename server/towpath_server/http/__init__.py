"""HTTP plumbing: routing, limits, the custom app and the loopback client."""
