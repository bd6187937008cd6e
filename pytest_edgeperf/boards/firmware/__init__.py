"""Boards that run firmware: flashing it, and reading what it prints."""
