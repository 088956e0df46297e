"""Adds cuDNN's time to each row of the table that the gpu command printed, and judges the goal.

usage: python3 cudnn.py TABLE.tsv

cuDNN is timed as the table's kernels were: 50 calls replayed as one CUDA graph, best of 7. It gets
its better layout, and neither a bias nor an activation. PyTorch has no int8 convolution on a GPU,
so int8 rows are set against float16. PyTorch's conv2d sends some depthwise layers to a kernel of
its own, so that is timed too. Relayouts are set against PyTorch's copy between its two layouts.
"""
import csv
import functools
import sys
import time

import torch

REPEATS, ROUNDS, GOAL = 50, 7, 0.75
LAYOUTS = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}


def microseconds(call):
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):  # cuDNN searches for its algorithm here, outside the capture
        for _ in range(3):
            call()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(REPEATS):
            call()
    best = float("inf")
    for _ in range(1 + ROUNDS):
        start = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        best = min(best, time.perf_counter() - start)
    return best * 1e6 / REPEATS


def tensor(shape, dtype, layout):
    return torch.randn(shape, device="cuda").to(dtype).contiguous(memory_format=layout)


@functools.cache
def depthwise(dtype, n, c, side, stride):
    """Returns the times of cuDNN and of conv2d."""
    times = []
    for layout in LAYOUTS.values():
        x, w = tensor((n, c, side, side), dtype, layout), tensor((c, 1, 3, 3), dtype, layout)
        direct = lambda: torch.cudnn_convolution(x, w, (1, 1), (stride, stride), (1, 1), c, True, False, True)
        chosen = lambda: torch.nn.functional.conv2d(x, w, None, stride, 1, 1, c)
        times.append((microseconds(direct), microseconds(chosen)))
    return tuple(map(min, zip(*times)))


def rivals(row):
    n, c, side, stride = (int(row[key]) for key in ("n", "c", "side", "stride"))
    if row["op"] == "Depthwise":
        return depthwise(torch.float32 if row["dtype"] == "float32" else torch.float16, n, c, side, stride)
    ends = row["format"].split(">")
    if not all(end in LAYOUTS for end in ends):
        return None, None
    x, y = (tensor((n, c, side, side), getattr(torch, row["dtype"]), LAYOUTS[end]) for end in ends)
    return None, microseconds(lambda: y.copy_(x))


def main(path):
    torch.backends.cudnn.benchmark = True
    with open(path) as table:
        rows = list(csv.DictReader((line for line in table if not line.startswith("#")), delimiter="\t"))
    print(f"# {torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    print(*rows[0], "cudnn_us", "torch_us", sep="\t")
    judged = {}
    for row in rows:
        times = rivals(row)
        print(*row.values(), *("-" if t is None else f"{t:.2f}" for t in times), sep="\t", flush=True)
        if row["op"] == "Depthwise" and row["n"] == "64":
            outcome = float(row["best_of_copy"]) >= GOAL, float(row["best_us"]) < times[0]
            judged.setdefault((row["dtype"], row["format"]), []).append(outcome)
    for (dtype, layout), outcomes in judged.items():
        near, faster = map(sum, zip(*outcomes))
        print(f"# batch 64, {dtype} {layout}: of {len(outcomes)} layers, {near} reach {GOAL:.0%} of the copy and {faster} beat cuDNN")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with torch.no_grad():
        main(sys.argv[1])
