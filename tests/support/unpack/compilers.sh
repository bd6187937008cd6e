#!/bin/sh
# The C and C++ compilers, for a machine that has none.
. "$(dirname "$0")/common.sh"
if has gcc && has g++; then
    exit 0
fi
need_apt "gcc and g++"

# They get a whole system of their own, since they look for headers and libraries under one root.
root=$tools/compilers
rm -rf "$root"
empty_system "$(dpkg --print-architecture)"
apt update
unpack "$root" gcc g++
# An absolute link would lead out of that root.
find "$root" -type l -lname '/*' | while read -r link; do
    ln -sfn "$root$(readlink "$link")" "$link"
done
# Where /lib is a link to /usr/lib, packages fill only the latter, and linker scripts name both.
for folder in lib lib64; do
    [ -e "$root/$folder" ] || ln -s "usr/$folder" "$root/$folder"
done

# To run, they take only the libraries that this machine lacks: its libc has to suit its loader.
libraries=usr/lib/$(triplet)
mkdir "$root/lacking"
for library in "$root/$libraries"/*.so*; do
    [ -e "/$libraries/${library##*/}" ] || ln -s "$library" "$root/lacking"
done

environment="export PATH='$root/usr/bin':\"\$PATH\" LD_LIBRARY_PATH='$root/lacking'"
launcher strip "$environment" "exec '$root/usr/bin/strip' \"\$@\""
for compiler in gcc g++; do
    launcher $compiler "$environment" "exec '$root/usr/bin/$compiler' --sysroot='$root' \"\$@\""
done
