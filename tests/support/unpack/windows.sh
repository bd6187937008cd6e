#!/bin/sh
# Wine, and conda-forge's Python for Windows.
. "$(dirname "$0")/common.sh"
releases bookworm
apt update
unpack root wine64 wine libz-mingw-w64
conda "$tools/python" --platform win-64 python=3.11
# Debian's is a script that looks in /usr.
ln -sf wineserver64 root/usr/lib/wine/wineserver
