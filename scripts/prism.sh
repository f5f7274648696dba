#!/usr/bin/env bash
# Builds Prism at the installed Beam's version into .cache/, once, and prints its path. Needs Go.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-$root/.venv/bin/python}
version=$("$python" -c 'from importlib.metadata import version; print(version("apache-beam"))')
folder=$root/.cache/prism-$version

if [[ ! -x $folder/prism ]]; then
  GOBIN=$folder go install "github.com/apache/beam/sdks/v2/go/cmd/prism@v$version" >&2
fi
echo "$folder/prism"
