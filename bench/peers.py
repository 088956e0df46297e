"""ONNX Runtime and OpenVINO through their C interfaces, so that no Python binding is in their time.

Each has a name and a version, and load(path, threads, feeds) returns a function that runs one inference.
A call that fails raises RuntimeError.
"""
import os
import platform
from ctypes import CDLL, CFUNCTYPE, POINTER, byref, c_char_p, c_int64, c_size_t, c_uint32, c_void_p, memmove
from pathlib import Path

import onnx

PEERS = Path(os.environ["PEERS"])


def array(kind, items):
    return (kind * len(items))(*items)


class OnnxRuntime:
    name = "ONNX Runtime"

    # Places in the OrtApi table of onnxruntime_c_api.h, which only ever grows at its end.
    SLOTS = {"GetErrorMessage": 2, "CreateEnv": 3, "DisableTelemetryEvents": 6, "CreateSession": 7, "Run": 9,
             "CreateSessionOptions": 10, "SetIntraOpNumThreads": 24, "CreateTensorWithDataAsOrtValue": 49,
             "CreateCpuMemoryInfo": 69}
    API_VERSION, LOG_ERRORS, ARENA_ALLOCATOR, DEFAULT_MEMORY = 17, 3, 1, 0

    def __init__(self):
        arch = "arm64" if platform.machine() == "aarch64" else "x64"
        lib = CDLL(min(PEERS.glob(f"ort/node_modules/onnxruntime-node/bin/*/linux/{arch}/libonnxruntime.so.1")))
        lib.OrtGetApiBase.restype = POINTER(c_void_p)
        get_api, get_version = lib.OrtGetApiBase()[:2]
        self.version = CFUNCTYPE(c_char_p)(get_version)().decode()
        table = CFUNCTYPE(POINTER(c_void_p), c_uint32)(get_api)(self.API_VERSION)
        self.api = {name: CFUNCTYPE(c_void_p)(table[slot]) for name, slot in self.SLOTS.items()}
        self.api["GetErrorMessage"].restype = c_char_p
        self.env = self.create("CreateEnv", self.LOG_ERRORS, b"bench")
        self.call("DisableTelemetryEvents", self.env)

    def call(self, function, *args):
        if status := self.api[function](*args):
            raise RuntimeError(self.api["GetErrorMessage"](c_void_p(status)).decode())

    def create(self, function, *args):
        handle = c_void_p()
        self.call(function, *args, byref(handle))
        return handle

    def load(self, path, threads, feeds):
        """The session reads the arrays of feeds in place, so the caller must keep them."""
        options = self.create("CreateSessionOptions")
        self.call("SetIntraOpNumThreads", options, threads)
        session = self.create("CreateSession", self.env, path.encode(), options)
        memory = self.create("CreateCpuMemoryInfo", self.ARENA_ALLOCATOR, self.DEFAULT_MEMORY)
        tensors = [self.create("CreateTensorWithDataAsOrtValue", memory, c_void_p(x.ctypes.data), c_size_t(x.nbytes),
                               array(c_int64, x.shape), c_size_t(x.ndim), onnx.helper.np_dtype_to_tensor_dtype(x.dtype))
                   for x in feeds.values()]
        ins = array(c_char_p, [name.encode() for name in feeds])
        outs = array(c_char_p, [value.name.encode() for value in onnx.load(path).graph.output])
        results = (c_void_p * len(outs))()  # the first run allocates them, and later runs write into them
        args = session, None, ins, array(c_void_p, tensors), c_size_t(len(ins)), outs, c_size_t(len(outs)), results
        return lambda: self.call("Run", *args)


class OpenVino:
    name = "OpenVINO"

    def __init__(self, precision):
        self.precision = precision
        self.lib = CDLL(min(PEERS.glob("ov/lib/libopenvino_c.so*")))
        build_and_description = (c_char_p * 2)()
        self.call("ov_get_openvino_version", build_and_description)
        self.version = build_and_description[0].decode().split("-")[0]
        self.core = self.create("ov_core_create")

    def call(self, function, *args):
        if status := getattr(self.lib, function)(*args):
            raise RuntimeError(f"{function}: status {status}")

    def create(self, function, *args):
        handle = c_void_p()
        self.call(function, *args, byref(handle))
        return handle

    def load(self, path, threads, feeds):
        settings = {"INFERENCE_NUM_THREADS": str(threads), "PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": "NO",
                    "INFERENCE_PRECISION_HINT": self.precision}  # left alone, it takes 16-bit floats where the processor has them
        words = [word.encode() for pair in settings.items() for word in pair]
        model = c_void_p()
        self.call("ov_core_compile_model_from_file", self.core, path.encode(), b"CPU", c_size_t(len(words)), byref(model), *words)
        request = self.create("ov_compiled_model_create_infer_request", model)
        for i, x in enumerate(feeds.values()):
            tensor, size = self.create("ov_infer_request_get_input_tensor_by_index", request, c_size_t(i)), c_size_t()
            self.call("ov_tensor_get_byte_size", tensor, byref(size))
            if size.value != x.nbytes:
                raise RuntimeError(f"input {i} takes {size.value} bytes, not {x.nbytes}")
            memmove(self.create("ov_tensor_data", tensor), x.ctypes.data, x.nbytes)
        return lambda: self.call("ov_infer_request_infer", request)
