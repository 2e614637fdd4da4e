"""Injects each kind of fault at each database write of a few small jobs, and audits every job."""
