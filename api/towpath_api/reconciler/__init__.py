"""Brings jobs up to date with their hosts. Start reading at `reconciler`."""
