"""Times the solver's default and tuned plans against plans held to a single format, in turns, on one thread."""
import platform
import statistics
import tempfile
from functools import partial

import harness
import inputs

FORMATS = ["NCHW", "NHWC", "NCHW8", "NCHW4" if platform.machine() == "aarch64" else "NCHW16"]
SOLVED = {"default": [], "tuned": ["--tune"]}
PLANS = {name: [f"--prefer={name}"] for name in FORMATS} | SOLVED
TURN_MS = 100


def median_ms(plan, runs):
    return harness.layoutopt_json("bench", plan, "--threads=1", f"--runs={runs}")["median_ms"]


def measure(path, args, tmp):
    """Returns each plan's times, and the time that the tuned plan predicts for itself."""
    _, feeds = inputs.load(path, args)
    predicted = {}
    for name, flags in PLANS.items():
        plan = harness.layoutopt_json("optimize", path, *inputs.shape_flags(feeds), *flags, "--threads=1",
                                      f"--profile={tmp}/{name}.profile", "-o", f"{tmp}/{name}.yaml")
        predicted[name] = plan["cost_us"] / 1e3
    runs = max(3, int(TURN_MS / predicted["tuned"]))
    timers = {name: partial(median_ms, f"{tmp}/{name}.yaml", runs) for name in PLANS}
    return harness.in_turns(timers, args.rounds), predicted["tuned"]


def main():
    parser = harness.new_parser("plans", __doc__, rounds=7)
    inputs.add_arguments(parser, values=False)
    args = parser.parse_args()

    harness.print_head(["Model", *(f"{name}, ms" for name in PLANS), *(f"Gain, {name}" for name in SOLVED), "Prediction error"],
                       1, args.rounds)
    gains, errors = {name: [] for name in SOLVED}, []
    for path in args.models:
        with tempfile.TemporaryDirectory() as tmp:
            times, predicted = measure(path, args, tmp)
        ms = harness.medians(times)
        best = min(FORMATS, key=ms.get)
        for name in SOLVED:
            gains[name].append(harness.speedup(times[best], times[name]))
        errors.append(abs(predicted / ms["tuned"] - 1))
        harness.print_row(path.stem, *(f"{ms[name]:.2f}" for name in PLANS),
                          *(f"{gains[name][-1]:.2f}x" for name in SOLVED), f"{errors[-1]:.0%}")
    print()
    for name in SOLVED:
        print(f"Gain of the {name} plan over the best single format: {harness.summary(gains[name])}.")
    print(f"Median error of the tuned plan's predicted time: {statistics.median(errors):.0%}.")


if __name__ == "__main__":
    main()
