#!/bin/sh
# Mesa's software Vulkan driver, on which real GPU back ends run.
. "$(dirname "$0")/common.sh"
conda "$tools/conda" mesa-lavapipe libvulkan-loader
