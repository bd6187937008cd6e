"""Runtimes for a board's Python, fetched on the host and sent there."""
