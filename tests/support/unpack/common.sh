# shellcheck shell=sh
# Each script here unpacks programs for the tests into the folder that is its argument. Nothing is
# installed: that would need root, and would start servers as services.
set -eu
mkdir -p "$1"
cd "$1"
tools=$PWD
work=$(mktemp -d "$tools/work.XXXXXX")
trap 'rm -r "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/sources"
options=""

conda() {
    prefix=$1
    shift
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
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
