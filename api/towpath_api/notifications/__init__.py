"""Tells people, on the channels that the operator names, when a job needs input and when it ends."""
