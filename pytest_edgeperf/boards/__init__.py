"""Boards: the kinds that there are, how each is reached, and what each can do."""
