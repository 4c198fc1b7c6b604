"""Time a model on another engine, as model_worker.go does on TensorFlow.

Usage: python peer_worker.py OpenVINO SAVED_MODEL | "ONNX Runtime" MODEL.onnx

Both engines are told the inputs' shapes before they compile, since they are fastest so.
"""

import functools
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
# The engines' own defaults count the host's cores, or leave out hyperthreads.
THREADS = len(os.sched_getaffinity(0))


@dataclass
class Compiled:
    runtime: str
    call: Callable[[], object]
    # Makes a call, and gives its results by the signature's keys.
    results: Callable[[], Arrays]


def on_onnx_runtime(path: str, inputs: Arrays) -> Compiled:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    feeds = {}
    for declared in onnxruntime.InferenceSession(path, options).get_inputs():
        array = inputs[declared.name]
        feeds[declared.name] = array.astype(np.int64) if declared.type == "tensor(int64)" else array
        for dimension, size in zip(declared.shape, array.shape, strict=True):
            if isinstance(dimension, str):
                options.add_free_dimension_override_by_name(dimension, size)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    keys = [output.name for output in session.get_outputs()]
    call = functools.partial(session.run, keys, feeds)
    return Compiled(f"ONNX Runtime {onnxruntime.__version__}", call, lambda: dict(zip(keys, call(), strict=True)))


def on_openvino(path: str, inputs: Arrays) -> Compiled:
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({key: array.shape for key, array in inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        # It would choose bfloat16 where the CPU has that.
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": THREADS,
        "ENABLE_HYPER_THREADING": True,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    for key, array in inputs.items():
        request.set_tensor(key, openvino.Tensor(array))
    call = functools.partial(request.infer, share_outputs=True)

    def results() -> Arrays:
        return {key: array for output, array in call().items() for key in output.names if key.isidentifier()}

    return Compiled(f"OpenVINO {openvino.__version__.partition('-')[0]}", call, results)


def latency(call: Callable[[], object], burst: float) -> float:
    times: list[float] = []
    begin = time.perf_counter()
    while len(times) < 2 or time.perf_counter() - begin < burst:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median_high(times[1:])


def main(engine: str, path: str) -> None:
    @functools.lru_cache(1)
    def compile_for(folder: str) -> Compiled:
        inputs = {file.stem: np.load(file) for file in Path(folder).glob("*.npy")}
        return {"OpenVINO": on_openvino, "ONNX Runtime": on_onnx_runtime}[engine](path, inputs)

    for line in sys.stdin:
        request = json.loads(line)
        compiled = compile_for(request["Inputs"])
        response: dict[str, object] = {"Runtime": compiled.runtime}
        if request["Outputs"]:
            for key, array in compiled.results().items():
                np.save(Path(request["Outputs"], key), array)
        else:
            response["PerCall"] = round(1e9 * latency(compiled.call, request["Burst"] / 1e9))
        print(json.dumps(response), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
