"""ONNX Runtime on the CPU, with its default optimisations and threads."""

import numpy as np
import onnxruntime
from workloads import MODEL_INPUTS, model_path

MODEL = model_path()


def prepare(way, workload, inputs):
    session = onnxruntime.InferenceSession(MODEL, providers=["CPUExecutionProvider"])
    feed = dict(zip(MODEL_INPUTS, inputs, strict=True))
    return lambda: session.run(None, feed)[0], np.asarray
