"""What a board with a POSIX shell does the same way over every transport."""
