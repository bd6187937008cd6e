# shellcheck shell=sh
# Each script here unpacks programs for the tests into the folder that is its argument. Nothing is
# installed: that would need root, and would start servers as services.
set -eu
scripts=$(cd "$(dirname "$0")" && pwd)
project=$(cd "$scripts/../../.." && pwd)
# A Python that has uv.
python=${UNPACK_PYTHON:-$project/.venv/bin/python}
mkdir -p "$1"
cd "$1"
tools=$PWD
work=$(mktemp -d "$tools/work.XXXXXX")
trap 'rm -r "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/sources"
options=""

has() {
    command -v "$1" >/dev/null
}

# need_apt WHAT: fails on a system that is not like Debian.
need_apt() {
    if ! has apt-get; then
        echo "Install $1, which cannot be fetched without apt-get." >&2
        exit 1
    fi
}

# conda FOLDER [--platform PLATFORM] PACKAGE...: from conda-forge, with their dependencies.
conda() {
    find_certificates
    "$python" -m uv pip install --quiet --python "$python" --target "$work/client" \
        --constraint "$project/constraints.txt" py-rattler
    PYTHONPATH=$work/client "$python" "$scripts/conda_forge.py" --cache "$work/conda" "$@"
}

apt() {
    # shellcheck disable=SC2086
    apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" $options \
        -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" "$@"
}

# unpack FOLDER PACKAGE...: with the dependencies that this machine lacks.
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

# From here on, HTTPS works even on a Debian that lacks ca-certificates.
find_certificates() {
    if [ -n "${SSL_CERT_FILE:-}" ] || [ -s /etc/ssl/certs/ca-certificates.crt ] || ! has apt-get; then
        return
    fi
    apt update
    unpack "$work/certificates" ca-certificates
    cat "$work"/certificates/usr/share/ca-certificates/mozilla/*.crt >"$work/certificates.crt"
    export SSL_CERT_FILE="$work/certificates.crt" PIP_CERT="${PIP_CERT:-$work/certificates.crt}"
}

# launcher NAME LINE...: writes bin/NAME, a script of these lines. That folder goes first on PATH.
launcher() {
    launcher_path=$tools/bin/$1
    shift
    mkdir -p "$tools/bin"
    printf '%s\n' '#!/bin/sh' "$@" >"$launcher_path"
    chmod +x "$launcher_path"
}

# Prints the name of this machine's library folders, such as x86_64-linux-gnu.
triplet() {
    "$python" -c 'import sysconfig; print(sysconfig.get_config_var("MULTIARCH"))'
}

# library_setting FOLDER: prints the line of a launcher that finds the libraries unpacked there.
library_setting() {
    echo "export LD_LIBRARY_PATH='$1/usr/lib/$(triplet):$1/lib/$(triplet)'"
}

# source_of PACKAGE FOLDER: as its authors released it.
source_of() {
    (cd "$work" && apt source --download-only "$1")
    mkdir -p "$2"
    tar -xf "$work/$1"_*.orig.tar.?z --strip-components=1 -C "$2"
}

# From here on, packages come from these Debian releases, on this machine's own mirror.
releases() {
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -v security | head -n 1)
    for release; do
        printf '%s %s %s main\n' deb "$mirror" "$release" deb-src "$mirror" "$release"
    done >"$work/sources.list"
    options="$options -o Dir::Etc::SourceList=$work/sources.list -o Dir::Etc::SourceParts=$work/sources"
}

# From here on, packages are for an empty system of this architecture.
empty_system() {
    : >"$work/status"
    options="$options -o APT::Architecture=$1 -o APT::Architectures=$1 -o Dir::State::status=$work/status"
}
