"""What the comparisons share: calling layoutopt, timing in turns, and printing Markdown."""
import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys


def output(*command, env=None):
    """Returns what a command printed, and ends the program if it failed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True, env=env)
    if done.returncode:
        sys.exit(f"{' '.join(words)}: exit status {done.returncode}")
    return done.stdout


def layoutopt(*words):
    return output(os.environ["LAYOUTOPT"], *words)


def layoutopt_json(*words):
    return json.loads(layoutopt(*words, "--json"))


def count(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def new_parser(command, description, rounds):
    parser = argparse.ArgumentParser(prog=f"bench/run.sh {command}", description=description)
    parser.add_argument("--rounds", type=count, default=rounds, help="turns that each side takes (default %(default)s)")
    return parser


def in_turns(timers, rounds):
    """Calls every timer once a round, so that a busy spell slows all of them. Returns each one's times."""
    times = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            times[name].append(timer())
    return times


def medians(times):
    return {name: statistics.median(values) for name, values in times.items()}


def speedup(theirs, ours):
    """The median of the ratios within each round: above 1, ours is faster."""
    return statistics.median(a / b for a, b in zip(theirs, ours))


def summary(speedups):
    return f"geometric mean {statistics.geometric_mean(speedups):.2f}x, worst {min(speedups):.2f}x"


def processor():
    found = re.search(r"^Model name:\s*(.+)", output("lscpu", env=os.environ | {"LC_ALL": "C"}), re.MULTILINE)
    return found[1] if found else platform.machine()


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_head(columns, threads, rounds, *notes):
    """Prints the conditions of the measurement, and then the head of its table."""
    isa = layoutopt_json("targets")["host"]["isa"]
    conditions = f"{processor()} ({isa}), {threads} thread{'s' * (threads > 1)}, median of {rounds} round{'s' * (rounds > 1)}"
    print("; ".join([conditions, layoutopt("--version").strip(), *notes]) + ".\n")
    print_row(*columns)
    print_row("---", *["---:"] * (len(columns) - 1))
