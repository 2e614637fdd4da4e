"""Calls to model providers: the limiter, the budget, retries, errors and token counts."""
