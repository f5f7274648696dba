#!/usr/bin/env bash
# Builds fake-gcs-server, an emulator of Cloud Storage, into .cache/, once, and prints its path.
# Needs Go.
set -euo pipefail

VERSION=1.56.1

folder=$(cd "$(dirname "$0")/.." && pwd)/.cache/fake-gcs-$VERSION

if [[ ! -x $folder/fake-gcs-server ]]; then
  GOBIN=$folder go install "github.com/fsouza/fake-gcs-server@v$VERSION" >&2
fi
echo "$folder/fake-gcs-server"
