"""Writes torchvision's networks as ONNX files, with seeded random weights and a 1x3x224x224 input."""
import argparse
import warnings
from pathlib import Path

import torch
import torchvision

NETWORKS = ["mobilenet_v2", "mobilenet_v3_small", "mobilenet_v3_large", "efficientnet_b0", "shufflenet_v2_x1_0",
            "resnet18", "resnet50"]


def network(name):
    """An untrained network whose activations keep a trained one's size, so that its outputs are worth checking."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights=None)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0  # take the statistics of the one batch below
            torch.nn.init.normal_(module.bias, mean=0.5, std=0.2)
        if hasattr(module, "layer_scale"):  # ConvNeXt starts it so small that its blocks would not show
            torch.nn.init.constant_(module.layer_scale, 0.3)
    smooth_noise = 1.5 * torch.nn.functional.interpolate(torch.randn(8, 3, 28, 28), size=224, mode="bilinear")
    with torch.no_grad():
        model.train()(smooth_noise)
    return model.eval()


def main():
    parser = argparse.ArgumentParser(prog="bench/run.sh models export", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("names", nargs="*", default=NETWORKS, metavar="NAME", help=f"default {', '.join(NETWORKS)}")
    args = parser.parse_args()
    if unknown := set(args.names) - set(torchvision.models.list_models()):
        parser.error(f"torchvision has no {', '.join(sorted(unknown))}")

    warnings.simplefilter("ignore")
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.names:
        path = args.folder / f"{name}.onnx"
        torch.onnx.export(network(name), torch.zeros(1, 3, 224, 224), path, input_names=["input"], output_names=["output"],
                          opset_version=17, dynamo=False)
        print(path, flush=True)


if __name__ == "__main__":
    main()
