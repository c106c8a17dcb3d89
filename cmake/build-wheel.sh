#!/bin/sh
# Usage: build-wheel.sh PYTHON FOLDER [PIP_OPTION...]
# Writes a wheel that holds MLIR, LLVM and the other libraries that the tools
# need. PYTHON must have the packages of python/requirements-wheel.txt.
set -eu
python=$1
folder=$2
shift 2
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

"$python" -m pip wheel --no-deps --no-build-isolation --wheel-dir "$scratch" "$@" "$(dirname "$0")/.."
# Absolute, because auditwheel looks for patchelf from another folder.
PATH=$(realpath "$(dirname "$python")"):$PATH "$python" -m auditwheel repair \
  --exclude libgomp.so.1 --wheel-dir "$folder" "$scratch"/*.whl
