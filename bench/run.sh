#!/usr/bin/env bash
# Builds layoutopt and compares it with other engines, which are installed under $PEERS on first use.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
PEERS=$(realpath -m "${PEERS:-$HOME/.cache/layoutopt-peers}")
export PEERS PYTHONDONTWRITEBYTECODE=1 OPENBLAS_NUM_THREADS=1 ORT_DISABLE_TELEMETRY=1

usage() {
	cat <<-END
		usage: bench/run.sh models export DIR [NAME...]         write torchvision networks as ONNX
		       bench/run.sh models quantize DIR MODEL.onnx...   write int8 versions
		       bench/run.sh race MODEL.onnx...                  against ONNX Runtime and OpenVINO
		       bench/run.sh plans MODEL.onnx...                 the solver's plans against single formats
		       bench/run.sh fit MODEL.onnx...                   describe this processor for the cost model
		       bench/run.sh depthwise forward|backward|int8     against oneDNN
		Each takes --help.
	END
}

need() {
	command -v "$1" >/dev/null || { echo "$0: $1 is needed, and is not on the PATH" >&2 && exit 1; }
}

# environment FOLDER PACKAGE... installs from conda-forge, unless an earlier install ran to its end.
environment() {
	local dir=$PEERS/$1
	[[ ! -e $dir/.ready ]] || return 0
	need micromamba
	echo "installing $dir" >&2
	micromamba create -q -y -p "$dir" --override-channels -c conda-forge "${@:2}" >&2
	touch "$dir/.ready"
}

python_and_onednn() {
	environment py 'onnxruntime=1.26=*cpu*' onnx numpy scipy pillow sympy onednn=3.13
}

# The ONNX Runtime that is timed is its makers' own build, which their npm package holds.
engines() {
	environment ov libopenvino=2026.4 libopenvino-intel-cpu-plugin libopenvino-onnx-frontend
	[[ ! -d $PEERS/ort/node_modules/onnxruntime-node ]] || return 0
	need npm
	echo "installing $PEERS/ort" >&2
	npm install --silent --ignore-scripts --prefix "$PEERS/ort" onnxruntime-node@1.30.0 >&2
}

case "${1:-} ${2:-}" in
"models export")
	environment torch python=3.12 'pytorch=*=cpu*' 'torchvision=*=cpu*' onnx
	exec "$PEERS/torch/bin/python" "$here/export.py" "${@:3}"
	;;
"models quantize")
	python_and_onednn
	exec "$PEERS/py/bin/python" "$here/quantize.py" "${@:3}"
	;;
"race "*) engines ;;
"plans "* | "fit "*)
	need go
	build=$(mktemp -d)
	trap 'rm -r "$build"' EXIT
	go build -C "$here" -o "$build/$1" "./$1"
	"$build/$1" "${@:2}"
	exit
	;;
"depthwise "*) need g++ ;;
"-h "* | "--help "* | "models -h" | "models --help") usage && exit ;;
*) usage >&2 && exit 2 ;;
esac

python_and_onednn
if [[ -z ${LAYOUTOPT:-} ]]; then
	need go
	build=$(mktemp -d)
	trap 'rm -r "$build"' EXIT
	export LAYOUTOPT=$build/layoutopt
	go build -C "$here/.." -o "$LAYOUTOPT" ./cmd/layoutopt
fi
"$PEERS/py/bin/python" "$here/$1.py" "${@:2}"
