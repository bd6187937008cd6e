"""benchmark_model, in its TFLite and LiteRT forms: running it, and reading what it writes."""
