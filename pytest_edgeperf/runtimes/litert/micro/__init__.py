"""What TFLite Micro's MicroProfiler prints: Log(), LogCsv() and LogTicksPerTagCsv()."""
