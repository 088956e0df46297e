# shellcheck shell=sh
# Sourced by .ci/run. Provides what stands in for a GPU: PoCL, NVRTC, and a C++ compiler for the
# double of the CUDA driver. With CI set, the GPU tests fail without them, and are exhaustive.

if [ ! -e /etc/OpenCL/vendors/pocl.icd ] || ! command -v c++ >/dev/null; then
	gpu_sudo=$([ "$(id -u)" -eq 0 ] || echo sudo)
	$gpu_sudo apt-get update -qq
	$gpu_sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y pocl-opencl-icd ocl-icd-libopencl1 g++
fi

if [ -z "${LAYOUTOPT_NVRTC:-}" ]; then
	gpu_nvrtc=${XDG_CACHE_HOME:-$HOME/.cache}/layoutopt-nvrtc
	LAYOUTOPT_NVRTC=$gpu_nvrtc/lib/libnvrtc.so.13
	[ -e "$LAYOUTOPT_NVRTC" ] || micromamba create -q -y -p "$gpu_nvrtc" -c conda-forge cuda-nvrtc=13.0
fi

export LAYOUTOPT_NVRTC
