"""Loads the models named on the command line, and makes the arrays that they are run on."""
import argparse
import sys
from pathlib import Path

import numpy as np
import onnx
from PIL import Image


def existing_file(text):
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text)


def named_shape(text):
    name, dims = text.rsplit("=", 1)
    return name, [int(d) for d in dims.split("x")]


def add_arguments(parser, values=True):
    """Adds the models and --shape and, if the values of the inputs matter, the flags that choose them."""
    parser.add_argument("models", nargs="+", type=existing_file, metavar="MODEL.onnx")
    parser.add_argument("--shape", type=named_shape, action="append", default=[], metavar="NAME=1x3x224x224",
                        help="the shape of each input called NAME that has open dimensions; may be repeated")
    parser.set_defaults(image=None, range=(-2, 2))
    if values:
        parser.add_argument("--image", type=existing_file, help="the picture for inputs that take one (default seeded noise)")
        parser.add_argument("--range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="the range of input values (default -2 2)")


def load(path, args):
    """Returns the model at its best for any engine, with fixed shapes and constant weights, and its input arrays."""
    model = onnx.load(path)
    weights = {w.name for w in model.graph.initializer}
    inputs = [v for v in model.graph.input if v.name not in weights]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 4)  # before version 4, weights had to be listed as inputs

    feeds = {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = [d.dim_value for d in tensor.shape.dim]
        if any(size < 1 for size in shape):
            given = dict(args.shape).get(value.name, [])
            if len(given) != len(shape) or any(g < 1 or 0 < size != g for size, g in zip(shape, given)):
                pattern = "x".join(str(size) if size > 0 else "?" for size in shape)
                sys.exit(f"{path}: fill in the open dimensions with --shape {value.name}={pattern}")
            shape = given
            for dim, size in zip(tensor.shape.dim, shape):
                dim.dim_value = size
        low, high = args.range
        values = low + (high - low) * unit_values(shape, args.image)
        feeds[value.name] = values.astype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), order="C")
    return model, feeds


def unit_values(shape, image):
    """Values from 0 to 1: the image if there is one and the shape is Nx3xHxW or NxHxWx3, and otherwise noise."""
    if not image or len(shape) != 4 or 3 not in (shape[1], shape[3]):
        return np.random.default_rng(0).random(shape)
    channel_axis = 1 if shape[1] == 3 else 3
    height, width = shape[2:] if channel_axis == 1 else shape[1:3]
    pixels = np.asarray(Image.open(image).convert("RGB").resize((width, height))) / 255
    return np.broadcast_to(np.moveaxis(pixels[None], 3, channel_axis), shape)


def shape_flags(feeds):
    return [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in feeds.items() if x.ndim]
