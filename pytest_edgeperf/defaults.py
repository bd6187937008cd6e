"""The few values that pytest needs at every start, before any settings are read."""

LOCAL = "local"
BASELINES = "edgeperf-baselines"
STORE = ".edgeperf"
ALLOWANCES = ("new", "unpaired")
PROMPT_TOKENS = 128
NEW_TOKENS = 32
