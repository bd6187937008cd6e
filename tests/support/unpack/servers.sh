#!/bin/sh
# The servers, the browser and the other programs that make test needs.
. "$(dirname "$0")/common.sh"
root=$tools/root

[ -x conda/bin/minio ] || conda "$tools/conda" minio-server
if ! has apt-get; then
    echo "No apt-get here: the tests will use the servers on PATH, and skip those that are not."
    exit 0
fi

# shellcheck source=/dev/null
. /etc/os-release

# unpack_debians PACKAGE...: Debian has these, but the systems that are made from it may not.
unpack_debians() {
    if [ "$ID" = debian ] || apt install --simulate "$@" >/dev/null 2>&1; then
        unpack "$root" "$@"
    else
        echo "$NAME has no $*: the tests will use what is on PATH, or skip."
    fi
}

apt update
unpack "$root" openssh-server openssh-client dropbear-bin busybox-static libgoogle-perftools4 \
    git-lfs mksh toybox tcsh libatomic1
# apt leaves out a dependency that is installed. That suits a library, which the loader finds, but
# Chromium looks for its data beside itself.
unpack_debians chromium chromium-common

# Debian 12 has adbd only in its backports.
if [ "${VERSION_CODENAME:-}" = bookworm ]; then
    releases bookworm bookworm-backports
    apt update
    options="$options -t bookworm-backports"
fi
unpack_debians adb adbd

# The tests of git LFS put its folder on PATH, where a git that came with it would hide the launcher.
rm -f "$root/usr/bin/git"

# The plugin looks for ssh on PATH.
libraries=$(library_setting "$root")
has ssh || launcher ssh "$libraries" "exec '$root/usr/bin/ssh' \"\$@\""

# Playwright's own Node.js needs libatomic. Its first argument is a script in a folder beside it.
if [ ! -e "/usr/lib/$(triplet)/libatomic.so.1" ]; then
    # shellcheck disable=SC2016
    launcher playwright-node "$libraries" 'exec "$(dirname "$1")/../node" "$@"'
fi

# Chromium cannot draw text without fonts.
if [ -x "$root/usr/lib/chromium/chromium" ] && [ ! -e /etc/fonts/fonts.conf ]; then
    cat >"$tools/fonts.conf" <<END
<fontconfig>
  <dir>$root/usr/share/fonts</dir>
  <cachedir>$tools/font-cache</cachedir>
  <include ignore_missing="yes">$root/etc/fonts/conf.avail/57-dejavu-sans.conf</include>
  <include ignore_missing="yes">$root/etc/fonts/conf.avail/57-dejavu-sans-mono.conf</include>
</fontconfig>
END
    launcher chromium "export FONTCONFIG_FILE='$tools/fonts.conf'" \
        "exec '$root/usr/lib/chromium/chromium' \"\$@\""
fi
