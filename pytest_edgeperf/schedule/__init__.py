"""How any number of sides share a board, and when they stop."""
