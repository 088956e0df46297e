"""Writes DIR/MODEL.int8.onnx with ONNX Runtime's static quantizer: QDQ, uint8 activations, int8 weights per channel."""
import argparse
import logging
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime import quantization

import inputs

PER_CHANNEL_OPSET, PER_CHANNEL_IR = 13, 7


class OneInput(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.left = [feeds]

    def get_next(self):
        return self.left.pop() if self.left else None


def quantize(model, feeds, path):
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    model.ir_version = max(model.ir_version, PER_CHANNEL_IR)
    onnx.save(model, path)
    quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
    quantization.quantize_static(path, path, OneInput(feeds), quant_format=quantization.QuantFormat.QDQ, per_channel=True,
                                 activation_type=quantization.QuantType.QUInt8, weight_type=quantization.QuantType.QInt8)


def main():
    parser = argparse.ArgumentParser(prog="bench/run.sh models quantize", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    inputs.add_arguments(parser)
    args = parser.parse_args()

    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    args.folder.mkdir(parents=True, exist_ok=True)
    for source in args.models:
        path = str(args.folder / f"{source.stem}.int8.onnx")
        quantize(*inputs.load(source, args), path)
        print(path, flush=True)


if __name__ == "__main__":
    main()
