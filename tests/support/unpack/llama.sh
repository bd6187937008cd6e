#!/bin/sh
# llama.cpp, for its llama-bench.
. "$(dirname "$0")/common.sh"
conda "$tools/conda" 'llama.cpp[build=cpu*]'
