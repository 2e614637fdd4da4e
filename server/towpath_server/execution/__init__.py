"""Executing a run: opening its graph, streaming it, and reading the state that it leaves. Start at `runner`."""
