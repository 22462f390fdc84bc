"""Whole models, which need a download and gigabytes of memory: ``tests/run python --large``."""

import pathlib

import numpy as np
import onnx
import onnxruntime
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


def test_quantised_minilm_matches_onnx_runtime():
    """With its fusions on, ONNX Runtime differs from its own plain result by 0.2."""
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    ids = np.random.default_rng(0).integers(0, 30522, (1, 16))
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    (expected,) = onnxruntime.InferenceSession(path, options).run(None, inputs)
    with tl.Device("mk2"):
        (actual,) = tl.onnx.load(path).run(inputs)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)


def test_whisper_matches_through_several_steps_with_its_cache():
    encoder, decoder = (
        hf_hub_download("Xenova/whisper-tiny", f"onnx/{it}.onnx")
        for it in ("encoder_model", "decoder_model_merged")
    )
    sound = {"input_features": np.random.default_rng(0).normal(size=(1, 80, 3000)).astype("f4")}
    with tl.Device("mk2"):
        (heard,) = tl.onnx.load(encoder).run(sound, ["last_hidden_state"])
        np.testing.assert_allclose(heard, by_onnx_runtime(encoder, sound)[0], rtol=0, atol=5e-3)
        model = tl.onnx.load(decoder)
        cache = {it: np.zeros((1, 6, 0, 64), "f4") for it in model.input_names if "past" in it}
        token = np.array([[50258]])
        for step in range(3):
            inputs = {"input_ids": token, "encoder_hidden_states": heard, **cache}
            inputs["use_cache_branch"] = np.array([step > 0])
            outputs = dict(zip(model.output_names, model.run(inputs), strict=True))
            expected = by_onnx_runtime(decoder, inputs)[0]
            np.testing.assert_allclose(outputs["logits"], expected, rtol=0, atol=1e-3)
            token = outputs["logits"].argmax(-1)
            for name in cache:
                if step == 0 or "decoder" in name:
                    cache[name] = outputs[name.replace("past_key_values", "present")]


def test_piper_speaks_as_on_onnx_runtime():
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    path = hf_hub_download("rhasspy/piper-voices", voice)
    sounds = np.array([[1, 0, 20, 0, 59, 0, 24, 0, 27, 0, 2]])
    inputs = {"input": sounds, "input_lengths": np.array([11]), "scales": np.float32([0, 1, 0])}
    with tl.Device("mk2"):
        (actual,) = tl.onnx.load(path).run(inputs)
    np.testing.assert_allclose(actual, by_onnx_runtime(path, inputs)[0], atol=1e-3, strict=True)
