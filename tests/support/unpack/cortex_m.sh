#!/bin/sh
# A compiler for Cortex-M, and QEMU to run its firmware.
. "$(dirname "$0")/common.sh"
releases bookworm
apt update
unpack root gcc-arm-none-eabi qemu-system-arm
