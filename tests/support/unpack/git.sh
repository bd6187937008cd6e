#!/bin/sh
# git, for a machine that has none. The plugin looks for it on PATH.
. "$(dirname "$0")/common.sh"
if has git; then
    exit 0
fi
need_apt git

root=$tools/git
apt update
unpack "$root" git
launcher git "$(library_setting "$root")" \
    "export GIT_EXEC_PATH='$root/usr/lib/git-core'" \
    "export GIT_TEMPLATE_DIR='$root/usr/share/git-core/templates'" \
    "exec '$root/usr/bin/git' \"\$@\""
