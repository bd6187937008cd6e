#!/bin/sh
# Unpack the servers and libraries that the tests use into a folder. Nothing is installed: that would need root,
# and would start them as services.
set -eu
if ! command -v apt-get >/dev/null; then
    mkdir -p "$1"
    echo "No apt-get here: the tests will use the servers on PATH, and skip those that are not."
    exit 0
fi
mkdir -p "$1/apt/lists/partial" "$1/apt/archives/partial" "$1/root"
tools=$(cd "$1" && pwd)
apt() {
    apt-get -qq -o Dir::State::Lists="$tools/apt/lists" -o Dir::Cache="$tools/apt" \
        -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" "$@"
}
apt update
apt install --yes --download-only --reinstall --no-install-recommends \
    openssh-server openssh-client libgoogle-perftools4
for package in "$tools"/apt/archives/*.deb; do
    dpkg -x "$package" "$tools/root"
done
rm -r "$tools/apt"
