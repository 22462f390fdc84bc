"""Whole models, which need a download and gigabytes of memory: ``tests/run python --large``."""

import pathlib

import numpy as np
import onnx
import pytest
import tilery as tl
from huggingface_hub import hf_hub_download
from onnx_models import by_onnx_runtime, mobilenet, resnet

pytestmark = pytest.mark.large

LIGHT = pathlib.Path(onnx.__file__).parent / "backend/test/data/light"
NAMES = """bvlc_alexnet densenet121 inception_v1 inception_v2 resnet50 shufflenet squeezenet vgg19
    zfnet512"""


@pytest.mark.parametrize("name", NAMES.split())
def test_a_light_model_gives_its_recorded_output(name):
    expected = onnx.numpy_helper.to_array(onnx.load_tensor(LIGHT / f"light_{name}_output_0.pb"))
    image = np.linspace(0, 1, 3 * 224 * 224, False, dtype=np.float32).reshape(1, 3, 224, 224)
    with tl.Device("mk2"):
        (output,) = tl.onnx.load(LIGHT / f"light_{name}.onnx").run([image])
    np.testing.assert_allclose(output, expected, rtol=2e-3, strict=True)


@pytest.mark.parametrize(("network", "width"), [(resnet, 64), (mobilenet, 16)])
def test_a_full_size_network_matches_onnx_runtime(network, width):
    image = np.random.default_rng(0).normal(size=(1, 3, 224, 224)).astype(np.float32)
    proto = network(image, width)
    (expected,) = by_onnx_runtime(proto, {"image": image})
    np.testing.assert_allclose(tl.onnx.load(proto).run([image])[0], expected, rtol=1e-4, atol=1e-4)


def test_minilm_fits_one_chip_and_matches_onnx_runtime(tmp_path):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    inputs = {
        "input_ids": np.random.default_rng(0).integers(0, 30522, (1, 128)),
        "attention_mask": (np.arange(128) < 100).astype(np.int64)[None],
        "token_type_ids": np.zeros((1, 128), np.int64),
    }
    (expected,) = by_onnx_runtime(path, inputs)
    with tl.Device("mk2"):
        np.testing.assert_allclose(tl.onnx.load(path).run(inputs)[0], expected, rtol=0, atol=1e-4)
