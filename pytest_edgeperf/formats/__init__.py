"""File formats that several runtimes share, and the limits on reading them."""
