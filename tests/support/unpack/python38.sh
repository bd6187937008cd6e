#!/bin/sh
# Python 3.8, which Ubuntu 20.04 and many vendors' images have.
. "$(dirname "$0")/common.sh"
conda "$tools/conda" python=3.8
