"""An ONNX model on Tilery's tiles."""

import numpy as np
import tilery as tl
from workloads import MODEL_INPUTS, model_path

MODEL = model_path()


def prepare(way, workload, inputs):
    model, feed = tl.onnx.load(MODEL), dict(zip(MODEL_INPUTS, inputs, strict=True))
    model.compile(feed)
    return lambda: model.run(feed)[0], np.asarray
