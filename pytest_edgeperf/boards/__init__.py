"""Boards behind one small protocol: commands, deployment and locking."""
