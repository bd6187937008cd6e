"""What a runtime implements, and the registry of those that are installed."""
