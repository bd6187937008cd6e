"""One folder per runtime: how to run it on a board, and how to read what it writes."""
