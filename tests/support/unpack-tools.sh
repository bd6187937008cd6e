#!/bin/sh
# Unpack the servers and libraries that the tests use into a folder. Nothing is installed: that
# would need root, and would start them as services.
#
#   unpack-tools.sh FOLDER [aarch64]
set -eu
mkdir -p "$1"
tools=$(cd "$1" && pwd)
if [ $# = 1 ] && [ ! -x "$tools/conda/bin/minio" ]; then
    micromamba create --yes --quiet --prefix "$tools/conda" --channel conda-forge minio-server ||
        echo "MinIO needs micromamba: the tests will use a minio on PATH, or skip object storage."
fi
if ! command -v apt-get >/dev/null; then
    echo "No apt-get here: the tests will use the servers on PATH, and skip those that are not."
    exit 0
fi
work=$(mktemp -d "$tools/apt.XXXXXX")
trap 'rm -r "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/sources"
options=""
apt() {
    # shellcheck disable=SC2086
    apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" $options \
        -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" "$@"
}
unpack() {
    target=$1
    shift
    apt install --yes --download-only --reinstall --no-install-recommends "$@"
    mkdir -p "$target"
    for package in "$work"/archives/*.deb; do
        dpkg -x "$package" "$target"
        rm "$package"
    done
}

apt update
if [ "${2:-}" = aarch64 ]; then
    unpack "$tools/root" qemu-user-static
    : >"$work/status"
    options="-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::status=$work/status"
    apt update
    unpack "$tools/aarch64" python3 libstdc++6
    exit
fi
unpack "$tools/root" openssh-server openssh-client dropbear-bin busybox-static libgoogle-perftools4 \
    git-lfs
# apt leaves out a dependency that is installed. That suits a library, which the loader finds, but
# Chromium looks for its data beside itself.
unpack "$tools/root" chromium chromium-common ||
    echo "No Chromium here: the tests will use a Chrome on PATH."

# Debian 12 has adbd only in its backports, which are on the same mirror as the release itself.
# shellcheck source=/dev/null
. /etc/os-release
if [ "${VERSION_CODENAME:-}" = bookworm ]; then
    # shellcheck disable=SC2016
    mirror=$(apt indextargets --format '$(REPO_URI)' 'Release: bookworm' 'Origin: Debian' | head -n 1)
    printf 'deb %s %s main\n' "$mirror" bookworm "$mirror" bookworm-backports >"$work/sources.list"
    options="-o Dir::Etc::SourceList=$work/sources.list -o Dir::Etc::SourceParts=$work/sources"
    apt update
    options="$options -t bookworm-backports"
fi
unpack "$tools/root" adb adbd || echo "No adbd here: the tests of adb boards will be skipped."
