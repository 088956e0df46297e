#!/usr/bin/env bash
# Builds the release binaries, and their checksums in SHA256SUMS:
#
#   layoutopt-VERSION-OS-ARCH      static, for CPUs, for each platform
#   layoutopt-VERSION-OS-ARCH-gpu  with the CUDA and OpenCL back ends, for this platform; it takes a C compiler
#
# usage: scripts/release.sh [FOLDER]   (default dist)
# VERSION defaults to what git describes, and PLATFORMS to the list below.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
out=${1:-$root/dist}
mkdir -p "$out"
out=$(cd "$out" && pwd)
cd "$root"

version=${VERSION:-$(git describe --tags --always --dirty)}
read -ra platforms <<<"${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64}"
built=()

build() {
	local cgo=$1 os=${2%/*} arch=${2#*/} suffix=$3
	[[ $os == windows ]] && suffix+=.exe
	local name=layoutopt-$version-$os-$arch$suffix
	CGO_ENABLED=$cgo GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$out/$name" ./cmd/layoutopt
	built+=("$name")
	echo "$out/$name"
}

for platform in "${platforms[@]}"; do
	build 0 "$platform" ""
done
build 1 "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" -gpu

cd "$out"
if command -v sha256sum >/dev/null; then sha256sum "${built[@]}"; else shasum -a 256 "${built[@]}"; fi >SHA256SUMS
