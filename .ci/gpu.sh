# shellcheck shell=sh
# Sourced by .ci/run. Provides what stands in for a GPU: PoCL, two NVRTCs, and a C++ compiler for the
# double of the CUDA driver. With CI set, the GPU tests fail without them, and are exhaustive.

if [ ! -e /etc/OpenCL/vendors/pocl.icd ] || ! command -v c++ >/dev/null; then
	gpu_sudo=$([ "$(id -u)" -eq 0 ] || echo sudo)
	$gpu_sudo apt-get update -qq
	$gpu_sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y pocl-opencl-icd ocl-icd-libopencl1 g++
fi

# gpu_nvrtc prints the file of an NVRTC, and installs it if it is missing.
gpu_nvrtc() (
	home=${XDG_CACHE_HOME:-$HOME/.cache}/layoutopt-nvrtc-$1
	[ -e "$home/lib/libnvrtc.so.${1%.*}" ] || micromamba create -q -y -p "$home" -c conda-forge "cuda-nvrtc=$1" >&2
	echo "$home/lib/libnvrtc.so.${1%.*}"
)

LAYOUTOPT_NVRTC=${LAYOUTOPT_NVRTC:-$(gpu_nvrtc 13.0)}
GPU_OLDEST_NVRTC=${GPU_OLDEST_NVRTC:-$(gpu_nvrtc 12.0)}
export LAYOUTOPT_NVRTC GPU_OLDEST_NVRTC
