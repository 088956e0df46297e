#!/bin/sh
# Runs the conformance tests on the GPU, times kernels against a copy and against cuDNN, and then races
# whole networks. It leaves its tables in $OUT, or beside itself. Its arguments go to the gpu command,
# and -tune also tunes the networks.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
out=${OUT:-$here}

# PyTorch's wheels bring an NVRTC, which serves if there is no toolkit.
wheels=$(python3 -c '
import glob, os, nvidia
print(*{os.path.dirname(f) for p in nvidia.__path__ for f in glob.glob(p + "/*/lib/libnvrtc.so*")}, sep=":")' 2>/dev/null) || true
[ -z "$wheels" ] || export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$wheels"

export GPU_HARDWARE=1 GPU_ROUNDS="${GPU_ROUNDS:-12}" GPU_GRAPHS="${GPU_GRAPHS:-12}"
"$here/kernels.test" -test.v -test.run 'Conformance|TestStreams|TestTF32'
"$here/graphs.test" -test.v

# Copies cannot overlap each other, so for a fair ratio the kernels do not either.
LAYOUTOPT_CUDA_OVERLAP=off "$here/gpu" "$@" >"$out/kernels.tsv"
if python3 -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then
	python3 "$here/cudnn.py" "$out/kernels.tsv" >"$out/cudnn.tsv"
	cat "$out/cudnn.tsv"
else
	cat "$out/kernels.tsv"
	echo "cuDNN was not timed: that takes PyTorch with CUDA" >&2
fi

case " $* " in *" -tune "* | *" --tune "*) tune=--tune ;; *) tune= ;; esac
if python3 -c 'import sys, torch, torchvision, onnx; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then
	python3 "$here/networks.py" "$here/layoutopt" ${tune:+"$tune"} >"$out/networks.tsv"
	cat "$out/networks.tsv"
else
	echo "whole networks were not raced: that takes PyTorch with CUDA, torchvision and onnx" >&2
fi
