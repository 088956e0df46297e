#!/bin/sh
# Builds a folder that tests and times the CUDA back end on a machine with a GPU but no Go.
# That machine needs a C library no older than this one's.
#
# usage: bench/gpu/build.sh FOLDER, and then FOLDER/run.sh there
set -eu
[ $# -eq 1 ] || { echo "usage: $0 FOLDER" >&2; exit 2; }
mkdir -p "$1"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/../.."

export CGO_ENABLED=1
go test -c -trimpath -ldflags=-s -o "$out/kernels.test" ./internal/kernels/gpu/cuda
go test -c -trimpath -ldflags=-s -o "$out/graphs.test" ./dispatch/cuda
go build -trimpath -ldflags=-s -o "$out/" ./bench/gpu ./cmd/layoutopt
cp bench/gpu/run.sh bench/gpu/cudnn.py bench/gpu/networks.py "$out"
