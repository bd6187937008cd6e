"""What a test asks for: its arguments, inputs and workload, checked and known by content."""
