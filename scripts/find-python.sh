#!/bin/sh
# Prints a Python of version $1 for uv: one on PATH, else conda-forge's, else the version for uv to fetch.
set -eu

folder="$PWD/.venv-python$1"
if "python$1" -c '' 2>/dev/null; then
  command -v "python$1"
elif conda=$(command -v micromamba || command -v mamba || command -v conda); then
  [ -x "$folder/bin/python" ] || "$conda" create --quiet --yes --prefix "$folder" -c conda-forge "python=$1" >&2
  echo "$folder/bin/python"
else
  echo "$1"
fi
