#!/usr/bin/env bash
# SeaweedFS as an S3 server on loopback, with its telemetry off. Needs micromamba.
#
#   seaweedfs.sh setup             fetch it into .cache/
#   seaweedfs.sh serve DIR PORT    serve DIR in the foreground, on PORT and the seven ports after it
#
# The server admits the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
set -euo pipefail

VERSION=4.18

root=$(cd "$(dirname "$0")/.." && pwd)
home=$root/.cache/seaweedfs-$VERSION

setup() {
  [[ -x $home/bin/weed ]] ||
    micromamba create --yes --quiet --prefix "$home" --channel conda-forge "seaweedfs=$VERSION"
}

serve() {
  local folder=${1:?give a folder} port=${2:?give a port}
  : "${AWS_ACCESS_KEY_ID:?}" "${AWS_SECRET_ACCESS_KEY:?}"
  setup
  mkdir -p "$folder"
  cd "$folder"
  exec "$home/bin/weed" server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
    -master.volumeSizeLimitMB=1024 -volume.max=1000 -volume.minFreeSpace=100MiB \
    -s3 -s3.ip.bind=127.0.0.1 -s3.port="$port" -s3.port.grpc=$((port + 1)) -s3.port.iceberg=0 \
    -master.port=$((port + 2)) -master.port.grpc=$((port + 3)) \
    -volume.port=$((port + 4)) -volume.port.grpc=$((port + 5)) \
    -filer.port=$((port + 6)) -filer.port.grpc=$((port + 7)) \
    -s3.localSocket=s3.sock -filer.localSocket=filer.sock
}

case ${1:-} in
  setup | serve) "$@" ;;
  *)
    echo "usage: $0 setup | serve DIR PORT" >&2
    exit 2
    ;;
esac
