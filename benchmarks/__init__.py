"""Speed and error rates, each measured side by side in one run. docs/figures.md has the results."""
