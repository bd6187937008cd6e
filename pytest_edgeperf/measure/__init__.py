"""From the arguments of a test to rounds on a board, alone or in pairs."""
