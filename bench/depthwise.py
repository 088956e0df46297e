"""Times layoutopt's depthwise kernels and oneDNN's in turns, on one thread, each in the layout that suits it best."""
import json
import os
import tempfile
from pathlib import Path

import harness

# Channels, input size, kernel and stride of layers in MobileNet, EfficientNet and ConvNeXt.
LAYERS = [
    (32, 112, 3, 1), (96, 112, 3, 2), (144, 56, 3, 1), (144, 56, 3, 2), (192, 28, 3, 1), (384, 14, 3, 1),
    (576, 14, 3, 1), (960, 7, 3, 1), (240, 28, 5, 1), (672, 14, 5, 1), (1152, 7, 5, 1), (96, 56, 7, 1),
]
RUNS = 200


def model(kind, channels, size, kernel, stride):
    """A model file of one node, whose input and output formats are left to the solver."""
    source = {"name": "x", "format": "any"}
    node = {"name": "y", "inputs": ["x"], "kernel": kernel, "stride": stride, "pad": kernel // 2}
    if kind == "backward":
        size //= stride
        node.update(op="ConvolutionBackwardData", channels=channels, groups=channels, output_pad=stride - 1)
    else:
        node.update(op="Depthwise", activation="relu6")
    if kind == "int8":
        source.update(dtype="uint8", scale=0.02, zero_point=0)
        node.update(scale=0.03, zero_point=0)
    source["shape"] = [1, channels, size, size]
    return json.dumps({"version": 1, "inputs": [source], "nodes": [node], "outputs": [{"name": "y", "format": "any"}]})


def build_onednn(binary):
    prefix = Path(os.environ["PEERS"], "py")
    harness.output("g++", "-O2", "-std=c++17", Path(__file__).with_name("onednn.cpp"), "-o", binary, f"-I{prefix}/include",
                   f"-L{prefix}/lib", "-ldnnl", f"-Wl,-rpath,{prefix}/lib,--allow-shlib-undefined")


def measure(onednn, kind, layer, rounds, tmp):
    """Returns both sides' times in microseconds. A wrong result fails verify, which ends the program."""
    plan = f"{tmp}/plan.yaml", "--threads=1"
    Path(tmp, "layer.yaml").write_text(model(kind, *layer))
    harness.layoutopt("optimize", f"{tmp}/layer.yaml", "--tune", f"--profile={tmp}/profile", "--threads=1", "-o", plan[0])
    harness.layoutopt("verify", *plan)

    def theirs():
        return float(harness.output(onednn, kind, *layer, RUNS, env=os.environ | {"OMP_NUM_THREADS": "1"}))

    def ours():
        nodes = harness.layoutopt_json("bench", *plan, f"--runs={RUNS}", "--per-node")["nodes"]
        return 1e3 * sum(node["median_ms"] for node in nodes)

    return harness.in_turns({"oneDNN": theirs, "layoutopt": ours}, rounds)


def main():
    parser = harness.new_parser("depthwise", __doc__, rounds=5)
    parser.add_argument("kind", choices=["forward", "backward", "int8"])
    parser.add_argument("--layer", type=harness.count, nargs=4, action="append", metavar=("CHANNELS", "SIZE", "KERNEL", "STRIDE"),
                        help="time this layer instead of the usual twelve; may be repeated")
    args = parser.parse_args()
    layers = args.layer or LAYERS
    if args.kind == "backward" and any(size % stride or kernel % 2 == 0 for _, size, kernel, stride in layers):
        parser.error("both sides have the same backward layer only if KERNEL is odd and STRIDE divides SIZE")

    speedups = []
    with tempfile.TemporaryDirectory() as tmp:
        onednn = f"{tmp}/onednn"
        build_onednn(onednn)
        harness.print_head(["Channels", "Size", "Kernel", "Stride", "oneDNN, µs", "layoutopt, µs", "Speed-up"], 1, args.rounds,
                           f"oneDNN {harness.output(onednn, 'version').strip()}")
        for layer in layers:
            times = measure(onednn, args.kind, layer, args.rounds, tmp)
            speedups.append(harness.speedup(times["oneDNN"], times["layoutopt"]))
            harness.print_row(*map(str, layer), *(f"{us:.1f}" for us in harness.medians(times).values()), f"{speedups[-1]:.2f}x")
    print(f"\nDepthwise {args.kind}, over oneDNN: {harness.summary(speedups)}.")


if __name__ == "__main__":
    main()
