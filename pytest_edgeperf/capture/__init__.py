"""From a request to deployed, locked and measured rounds, and so to a Profile."""
