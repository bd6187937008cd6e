"""What users hold: a profile, the checks on it, and the means to measure it again."""
