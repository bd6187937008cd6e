"""What users hold: the fixture, a profile and its checks."""
