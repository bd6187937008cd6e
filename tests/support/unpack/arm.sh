#!/bin/sh
# Python for 64-bit and 32-bit Arm, and QEMU to run them.
. "$(dirname "$0")/common.sh"
releases bookworm
apt update
unpack qemu qemu-user-static
plain=$options
for architecture in arm64 armhf; do
    options=$plain
    empty_system $architecture
    apt update
    # PyPI has no numpy for 32-bit Arm.
    unpack $architecture python3 libstdc++6 $([ $architecture = arm64 ] || echo python3-numpy)
done
