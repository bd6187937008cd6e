"""Where and how rounds run: in the Python agent, in a native tool, or from the host."""
