"""What was measured, and the budgets it is held to. Nothing here does I/O."""
