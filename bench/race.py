"""Times layoutopt, ONNX Runtime and OpenVINO in turns, on the same model, input and number of threads."""
import math
import statistics
import sys
import tempfile
import time
from functools import partial

import numpy as np
import onnx
import onnxruntime

import harness
import inputs
from peers import OnnxRuntime, OpenVino

TURN_MS, WARM_UP_RUNS = 200, 3


def expected(path, feeds):
    """The outputs of the model as written: ONNX Runtime's, with its graph optimizations off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    return {value.name: x for value, x in zip(session.get_outputs(), session.run(None, feeds))}


def fault(got, want, rounded):
    """Says how an output is wrong, or returns None."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    finite = np.isfinite(want)
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return "lacks a NaN or an infinity"
    values = want[finite].astype(np.float64)
    errors = np.abs(got[finite] - values)
    if not values.size:
        return None
    if rounded:  # a value that rounds the other way moves all that follow it, so only the norm says anything
        error, limit = np.linalg.norm(errors), 0.1 * np.linalg.norm(values) + 1e-3 * math.sqrt(values.size)
    elif want.dtype.kind == "f":
        error, limit = errors.max(), 1e-3 * np.abs(values).max() + 1e-6
    else:  # a few bytes may round the other way
        error, limit = errors.max(), int(want.itemsize == 1 and np.mean(errors > 0) <= 0.02)
    return None if error <= limit else f"is off by {error:.3g}, and the limit is {limit:.3g}"


def is_right(path, model, feeds, got, bf16):
    rounded = bf16 or any(node.op_type == "QuantizeLinear" for node in model.graph.node)
    for name, want in expected(path, feeds).items():
        if why := fault(got[name], want, rounded) if name in got else "is missing":
            print(f"{path}: output {name} {why}", file=sys.stderr)
            return False
    return True


def median_ms(run, runs):
    seconds = []
    for _ in range(WARM_UP_RUNS + runs):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    time.sleep(0.1)  # the engine's threads spin for a while, and would slow the next turn
    return 1e3 * statistics.median(seconds[WARM_UP_RUNS:])


def race(path, peers, args, tmp):
    """Returns the times of each engine that can run the model, or None if layoutopt's result is wrong."""
    model, feeds = inputs.load(path, args)
    onnx.save(model, f"{tmp}/fixed.onnx")
    np.savez(f"{tmp}/in.npz", **feeds)

    threads = f"--threads={args.threads}"
    tune = ["--tune", f"--profile={tmp}/profile"] if args.tune else []
    precision = ["--precision=bf16", "--tolerance=0.05", f"--input={tmp}/in.npz"] if args.bf16 else []
    harness.layoutopt("optimize", path, *inputs.shape_flags(feeds), *tune, *precision, threads, "-o", f"{tmp}/plan.yaml")
    job = f"{tmp}/plan.yaml", f"--input={tmp}/in.npz", threads
    harness.layoutopt("run", *job, f"--output={tmp}/out.npz")
    if not is_right(path, model, feeds, np.load(f"{tmp}/out.npz"), args.bf16):
        return None

    loaded = {}
    for peer in peers:
        try:
            loaded[peer.name] = peer.load(f"{tmp}/fixed.onnx", args.threads, feeds)
        except RuntimeError as error:
            print(f"{path}: {peer.name} cannot load it: {error}", file=sys.stderr)
    if not loaded:
        sys.exit(f"{path}: there is no peer to race")
    runs = max(5, int(TURN_MS / median_ms(next(iter(loaded.values())), 3)))
    timers = {name: partial(median_ms, run, runs) for name, run in loaded.items()}
    timers["layoutopt"] = lambda: harness.layoutopt_json("bench", *job, f"--runs={runs}")["median_ms"]
    return harness.in_turns(timers, args.rounds)


def main():
    parser = harness.new_parser("race", __doc__, rounds=7)
    parser.add_argument("--threads", type=harness.count, default=1, help="threads for each engine (default 1)")
    parser.add_argument("--tune", action="store_true", help="have layoutopt measure its choices first")
    parser.add_argument("--bf16", action="store_true", help="let layoutopt and OpenVINO compute in bfloat16")
    inputs.add_arguments(parser)
    args = parser.parse_args()

    peers = [OnnxRuntime(), OpenVino("bf16" if args.bf16 else "f32")]
    engines = [peer.name for peer in peers] + ["layoutopt"]
    harness.print_head(["Model", *(f"{name}, ms" for name in engines), "Speed-up"], args.threads, args.rounds,
                       "tuned" if args.tune else "not tuned", "bfloat16" if args.bf16 else "float32",
                       *(f"{peer.name} {peer.version}" for peer in peers))
    speedups = []
    for path in args.models:
        with tempfile.TemporaryDirectory() as tmp:
            times = race(path, peers, args, tmp)
        if not times:
            harness.print_row(path.stem, *["-"] * len(peers), "wrong result", "lost")
            continue
        ms = harness.medians(times)
        ours = times.pop("layoutopt")
        speedups.append(harness.speedup(times[min(times, key=ms.get)], ours))
        harness.print_row(path.stem, *(f"{ms[name]:.2f}" if name in ms else "-" for name in engines), f"{speedups[-1]:.2f}x")
    if wrong := len(args.models) - len(speedups):
        sys.exit(f"{wrong} of {len(args.models)} models gave a wrong result")
    print(f"\nOver the faster peer: {harness.summary(speedups)}.")


if __name__ == "__main__":
    main()
