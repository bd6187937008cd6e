#!/bin/sh
# uv, into an empty virtual environment. The second argument is the Python that made it.
. "$(dirname "$0")/common.sh"
base_python=$2
venv_python=$tools/bin/python
find_certificates
set -- install --quiet --constraint "$project/constraints.txt" uv

if "$base_python" -m pip --version >/dev/null 2>&1; then
    "$base_python" -m pip --python "$venv_python" "$@"
elif "$venv_python" -m ensurepip >/dev/null 2>&1; then
    "$venv_python" -m pip "$@"
else
    # Debian's python3 has neither, but pip runs straight from its wheel.
    need_apt pip
    apt update
    unpack "$work/pip" python3-pip-whl
    "$venv_python" "$(ls "$work"/pip/usr/share/python-wheels/pip-*.whl)/pip" "$@"
fi
