"""Races whole networks on the CUDA target against cuDNN and torch.compile, and prints a tab-separated table.

usage: python3 networks.py LAYOUTOPT [NAME...] [--batches 1,64] [--precisions tf32,f16] [--tune]

It needs a GPU, PyTorch with CUDA, torchvision and onnx. The networks are torchvision's, with seeded
weights. Both peers run channels-last, replayed as a CUDA graph, and may use TF32. cuDNN's has its
batch normalization folded. "device" is the time on the GPU without transfers. "whole" runs from a
pageable float32 array to another. A ratio is the faster peer's time over ours, and 0 if our result
is more than 5% off PyTorch's in float32 on the CPU.
"""
import argparse
import copy
import json
import pathlib
import statistics
import subprocess
import tempfile
import time

import numpy
import torch
import torch._inductor.config
import torchvision
from torch.fx.experimental.optimization import fuse

RUNS, TOLERANCE, CHECKED_IMAGES = 30, 0.05, 2


def pictures(count):
    """Returns smooth noise, which keeps more of a network's channels alive than white noise does."""
    return 1.5 * torch.nn.functional.interpolate(torch.randn(count, 3, 28, 28), size=224, mode="bilinear")


def network(name):
    """Returns a network whose normalization has seen one batch, so that float16 can hold its activations."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights=None)
    for norm in (m for m in model.modules() if isinstance(m, torch.nn.BatchNorm2d)):
        norm.momentum = 1.0
        norm.bias.normal_(0.5, 0.2)
    model.train()(pictures(8))
    return model.eval()


def ours(binary, model, x, flags):
    """Returns our device time, our whole time and our relative error."""
    with tempfile.TemporaryDirectory() as name:
        onnx, given, result = (str(pathlib.Path(name, file)) for file in ("net.onnx", "x.npz", "y.npz"))
        torch.onnx.export(model, x[:1], onnx, input_names=["x"], output_names=["y"], dynamic_axes={"x": [0]}, opset_version=17, dynamo=False)
        numpy.savez(given, x=x.numpy())
        common = [onnx, "--input", given, "--target", "cuda", *flags]
        subprocess.run([binary, "run", *common, "--output", result], check=True, stdout=subprocess.DEVNULL)
        times = json.loads(subprocess.check_output([binary, "bench", *common, "--runs", str(RUNS), "--json"]))
        got, want = numpy.load(result)["y"][:CHECKED_IMAGES], model(x[:CHECKED_IMAGES]).numpy()
    return times["device_ms"], times["median_ms"], numpy.linalg.norm(got - want) / numpy.linalg.norm(want)


def peer(model, x, dtype):
    """Returns the device time and the whole time of a model that is on the GPU."""
    staged, given = x.pin_memory(), x.cuda()

    def forward():
        return model(given.to(dtype, memory_format=torch.channels_last)).float()

    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):  # compiling and cuDNN's search happen here, outside the capture
        for _ in range(3):
            forward()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = forward()

    before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    device, whole = [], []
    for _ in range(5 + RUNS):
        start = time.perf_counter()
        given.copy_(staged.copy_(x), non_blocking=True)
        before.record()
        graph.replay()
        after.record()
        y.cpu()
        whole.append(1e3 * (time.perf_counter() - start))
        device.append(before.elapsed_time(after))
    return statistics.median(device[5:]), statistics.median(whole[5:])


def peers(model, x, precision):
    dtype = torch.float16 if precision == "f16" else torch.float32

    def on_gpu(m):
        return copy.deepcopy(m).to("cuda", dtype, memory_format=torch.channels_last)

    torch.compiler.reset()  # or it would stop compiling after a few shapes
    return peer(on_gpu(fuse(model)), x, dtype), peer(torch.compile(on_gpu(model), dynamic=False), x, dtype)


def main(args):
    torch.backends.cudnn.benchmark = torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    torch._inductor.config.freezing = True
    print(f"# {torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}; milliseconds")
    print("network batch precision cudnn compiled ours ratio whole_peer whole_ours whole_ratio error".replace(" ", "\t"))
    ratios = []
    for name in args.names:
        model = network(name)
        for batch in map(int, args.batches.split(",")):
            x = pictures(batch)
            for precision in args.precisions.split(","):
                device, whole, error = ours(args.binary, model, x, ["--precision", precision] + ["--tune"] * args.tune)
                (cudnn, cudnn_whole), (compiled, compiled_whole) = peers(model, x, precision)
                right, best_whole = error <= TOLERANCE, min(cudnn_whole, compiled_whole)
                ratios.append(right * min(cudnn, compiled) / device)
                figures = cudnn, compiled, device, ratios[-1], best_whole, whole, right * best_whole / whole
                print(name, batch, precision, *(f"{f:.3f}" for f in figures), f"{error:.1e}", sep="\t", flush=True)
    mean = statistics.geometric_mean(ratios) if min(ratios) > 0 else 0
    print(f"# on the device: {mean:.2f}x the faster peer (geometric mean), worst {min(ratios):.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("binary")
    parser.add_argument("names", nargs="*", default=["mobilenet_v2", "efficientnet_b0", "resnet18", "resnet50"])
    parser.add_argument("--batches", default="1,64")
    parser.add_argument("--precisions", default="tf32,f16")
    parser.add_argument("--tune", action="store_true")
    with torch.no_grad():
        main(parser.parse_args())
