"""Seeded random models of one node, and known corner cases, against ONNX Runtime."""

import os

import numpy as np
import onnx
import pytest
import tilery as tl
from onnx_models import by_onnx_runtime, model, node

SEEDS = range(12 * int(os.environ.get("TILERY_SEEDS", "1")))


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def counts(self, count, low=1, high=4):
        return self.random.integers(low, high + 1, count).tolist()

    def floats(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def wild(self, shape, dtype=np.float32):
        """With NaNs and infinities, or the extremes of an integer."""
        if dtype == np.float32:
            odd, usual = np.float32([np.nan, np.inf, -np.inf, -0.0]), 3 * self.floats(*shape)
        else:
            odd = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
            usual = self.random.integers(-99, 99, shape).astype(dtype)
        return np.where(self.random.random(shape) < 0.2, self.random.choice(odd, shape), usual)


def unary(d):
    op = d.pick("Abs", "Neg", "Floor", "Round", "Exp", "Sqrt", "IsNaN", "Softsign", "LeakyRelu")
    return op, {}, [d.wild(d.counts(3))], d.pick(13, 17, 21)


def binary(d):
    dtype, shape = d.pick(np.float32, np.int32, np.int64), d.counts(3)
    bitwise = () if dtype == np.float32 else ("BitwiseAnd", "BitwiseXor")
    op = d.pick("Add", "Sub", "Mul", "Max", "Min", "Less", "Equal", *bitwise)
    return op, {}, [d.wild(shape, dtype), d.wild(shape[d.pick(0, 1, 2) :], dtype)], d.pick(18, 21)


def along_an_axis(d):
    op, opset = d.pick("Softmax", "LogSoftmax", "Hardmax", "LpNormalization"), d.pick(11, 13, 21)
    return op, {"axis": d.pick(0, 1, -1)}, [d.floats(*d.counts(3, 2))], opset


def transposed_conv(d):
    rank, groups = d.pick(1, 2), d.pick(1, 2)
    strides = d.counts(rank, 1, 3)
    options = {"strides": strides, "group": groups, "dilations": d.counts(rank, 1, 2)}
    options |= {
        "pads": d.counts(2 * rank, 0, 1),
        "output_padding": [d.pick(0, it - 1) for it in strides],
    }
    inputs = (
        d.floats(2, 4, *d.counts(rank, 3, 6)),
        d.floats(4, 3, *d.counts(rank)),
        d.floats(3 * groups),
    )
    return "ConvTranspose", options, inputs, d.pick(11, 21)


def pool(d):
    options = {
        "kernel_shape": d.counts(2, 2, 3),
        "strides": d.counts(2, 1, 2),
        "pads": d.counts(4, 0, 1),
    }
    return (
        d.pick("MaxPool", "AveragePool", "LpPool"),
        options,
        [d.floats(1, 2, 7, 6)],
        d.pick(11, 19),
    )


def resize(d):
    transform = d.pick("asymmetric", "half_pixel", "pytorch_half_pixel")
    options = {"mode": d.pick("nearest", "linear"), "coordinate_transformation_mode": transform}
    options["nearest_mode"] = d.pick("floor", "ceil", "round_prefer_floor")
    sizes = np.array([1, 1, *d.counts(2, 2, 20)])
    return (
        "Resize",
        options,
        [d.floats(1, 1, *d.counts(2, 2, 15)), None, None, sizes],
        d.pick(13, 19),
    )


def grid_sample(d):
    options = {"mode": d.pick("linear", "nearest", "cubic"), "align_corners": d.pick(0, 1)}
    options["padding_mode"] = d.pick("zeros", "border", "reflection")
    return "GridSample", options, [d.floats(2, 3, 5, 4), d.floats(2, 3, 6, 2)], 20


def quantise(d):
    dtype, axis = d.pick(np.int8, np.uint8), d.pick(0, 1)
    x, scale, zero = 50 * d.floats(4, 4), abs(d.floats(4)) + np.float32(0.1), d.wild((4,), dtype)
    return d.pick(
        ("QuantizeLinear", {"axis": axis}, [x, scale, zero], d.pick(13, 21)),
        ("DequantizeLinear", {"axis": axis}, [d.wild((4, 4), dtype), scale, zero], d.pick(13, 21)),
        (
            "MatMulInteger",
            {},
            [d.wild((3, 9), np.uint8), d.wild((9, 4), np.uint8), np.uint8(200)],
            10,
        ),
    )


def selecting(d):
    x = np.round(d.floats(*d.counts(2, 1, 5)))
    return d.pick(
        ("NonZero", {}, [x], 13),
        ("Unique", {"sorted": d.pick(0, 1), "axis": d.pick(0, 1)}, [x + np.float32(0)], 11),
        ("Compress", {"axis": 0}, [x, x[:, 0] > 0], 11),
    )


def suppression(d):
    inputs = (
        abs(d.floats(2, 30, 4)),
        d.floats(2, 3, 30),
        np.array([d.pick(2, 99)]),
        np.float32([0.2]),
    )
    return (
        "NonMaxSuppression",
        {"center_point_box": d.pick(0, 1)},
        [*inputs, np.float32([-0.5])],
        11,
    )


def one_node(op, options, arrays, opset):
    inputs = {f"x{at}": np.asarray(it) for at, it in enumerate(arrays) if it is not None}
    names = ",".join("" if it is None else f"x{at}" for at, it in enumerate(arrays))
    return model([node(op, names, **options)], inputs, opset=opset), inputs


KINDS = [
    unary,
    binary,
    along_an_axis,
    transposed_conv,
    pool,
    resize,
    grid_sample,
    quantise,
    selecting,
    suppression,
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_random_node(device, kind, seed):
    proto, inputs = one_node(*kind(Draw(seed)))
    (actual,), (expected,) = tl.onnx.load(proto).run(inputs), by_onnx_runtime(proto, inputs)
    tolerance = {"rtol": 1e-4, "atol": 2e-5} if expected.dtype.kind == "f" else {"rtol": 0}
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert expected.dtype.kind == "f" or np.array_equal(actual, expected)
    np.testing.assert_allclose(actual, expected, **tolerance, err_msg=str(proto.graph.node[0]))


FLOOR = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
HALF = np.float16
ONE = np.float32([1])


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (
            ("Resize", FLOOR, [np.arange(14.0, dtype="f4"), None, None, [18]], 13),
            np.arange(18) * 14 // 18,
        ),
        (("Resize", FLOOR, [np.arange(6.0, dtype="f4"), None, ONE / 3], 13), [0, 3]),
        (("Resize", FLOOR, [np.ones(10, "f4"), None, ONE * 0.7], 13), [1] * 7),
        (
            (
                "Gemm",
                {"alpha": 0.125},
                [np.full((1, 64), 40, HALF), np.full((64, 1), 40, HALF)],
                13,
            ),
            [[12800]],
        ),
        (("Mean", {}, [HALF([40000])] * 2, 13), [40000]),
        (
            ("MaxPool", {"kernel_shape": [3], "ceil_mode": 1}, [np.ones((1, 1, 2), "f4")], 12),
            [[[]]],
        ),
        (
            ("BatchNormalization", {"epsilon": 3.0}, [np.float32([1, 5]), ONE, ONE, ONE, ONE], 15),
            [1, 3],
        ),
        (("Pad", {"pads": [1, 0], "value": -1e9}, [HALF([2])], 10), [-np.inf, 2]),
    ],
    ids=lambda it: it[0] if isinstance(it, tuple) else "",
)
def test_a_corner_case(device, case, expected):
    proto, inputs = one_node(*case)
    assert tl.onnx.load(proto).run(inputs)[0].tolist() == np.asarray(expected).tolist()


def test_the_highest_opset_binds_and_an_unneeded_node_may_be_anything(device):
    x = np.zeros((1, 2, 2), np.float32)
    proto = model([node("Softmax", "x"), node("Unheard", "x", "z")], {"x": x}, opset=11)
    proto.opset_import.append(onnx.helper.make_opsetid("ai.onnx", 13))
    assert (tl.onnx.load(proto).run([x])[0] == 0.5).all()


def test_a_model_and_its_weights_may_be_links_into_one_folder(device, tmp_path):
    weights = np.arange(999, dtype=np.float32)
    proto = model([node("Add", "x,w")], {"x": ONE}, weights={"w": weights})
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    onnx.save(proto, blobs / "m.onnx", save_as_external_data=True, location="w.bin")
    for name, blob in ("m.onnx", "1a"), ("w.bin", "2b"):
        (snapshot / name).symlink_to((blobs / name).rename(blobs / blob))
    np.testing.assert_array_equal(tl.onnx.load(snapshot / "m.onnx").run([ONE])[0], weights + 1)


def test_inspect_names_its_guess_when_that_fails(tmp_path, capfd):
    proto = model(
        [node("Reshape", "x,shape")], {"x": ("f4", ["rows"])}, weights={"shape": np.array([2, 3])}
    )
    onnx.save(proto, tmp_path / "m.onnx")
    assert tl._native.command(["inspect", str(tmp_path / "m.onnx")]) == 2
    assert 'a guess of 1 for the dimensions ["rows"]' in capfd.readouterr().err
