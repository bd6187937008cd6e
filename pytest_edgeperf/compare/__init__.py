"""Alignment, statistics and verdicts: pure functions of profiles."""
