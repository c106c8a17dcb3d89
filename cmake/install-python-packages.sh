#!/bin/sh
# Usage: install-python-packages.sh REQUIREMENTS [VENV]
# Installs a pip requirements file into VENV (default .venv), unless that has been done.
set -eu
cd "$(dirname "$0")/.."

venv=${2:-.venv}
stamp=$venv/installed-$(echo "$1" | tr / -)
cmp -s "$1" "$stamp" && exit
[ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
echo "Installing $1 into $venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$1"
cp "$1" "$stamp"
