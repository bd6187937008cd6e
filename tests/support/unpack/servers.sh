#!/bin/sh
# The servers and libraries that make test needs.
. "$(dirname "$0")/common.sh"
[ -x conda/bin/minio ] || conda "$tools/conda" minio-server ||
    echo "MinIO needs micromamba: the tests will use a minio on PATH, or skip object storage."
if ! command -v apt-get >/dev/null; then
    echo "No apt-get here: the tests will use the servers on PATH, and skip those that are not."
    exit 0
fi
apt update
unpack root openssh-server openssh-client dropbear-bin busybox-static libgoogle-perftools4 git-lfs \
    mksh toybox tcsh
# apt leaves out a dependency that is installed. That suits a library, which the loader finds, but
# Chromium looks for its data beside itself.
unpack root chromium chromium-common || echo "No Chromium here: the tests will use a Chrome on PATH."

# Debian 12 has adbd only in its backports.
# shellcheck source=/dev/null
. /etc/os-release
if [ "${VERSION_CODENAME:-}" = bookworm ]; then
    releases bookworm bookworm-backports
    apt update
    options="$options -t bookworm-backports"
fi
unpack root adb adbd || echo "No adbd here: the tests of adb boards will be skipped."
