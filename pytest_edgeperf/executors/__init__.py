"""Where and how one round runs: in the agent, in a native tool, in firmware or on the host."""
