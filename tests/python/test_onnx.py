"""ONNX models against ONNX Runtime, and what a user sees of them."""

import contextlib
import random

import numpy as np
import onnx
import pytest
import tilery as tl
from onnx_models import by_onnx_runtime, mobilenet, model, node, resnet

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def assert_matches_onnx_runtime(proto, inputs, atol=1e-5):
    expected = by_onnx_runtime(proto, inputs)
    for host in (False, True):
        with tl.Device(host=host):
            outputs = tl.onnx.load(proto).run(inputs)
        for output, reference in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(output, reference, rtol=1e-4, atol=atol, strict=True)


def recurrent(op, gates, direction, outputs="y,h", **attributes):
    count = 2 if direction == "bidirectional" else 1
    inputs = {"x": normal(5, 3, 4), "lengths": np.int32([5, 1, 3]), "first": normal(count, 3, 6)}
    shapes = {"w": (gates * 6, 4), "r": (gates * 6, 6), "b": (gates * 12,), "p": (18,)}
    weights = {name: normal(count, *shape) for name, shape in shapes.items()}
    names = "x,w,r,b,lengths,first" + (",first,p" if op == "LSTM" else "")
    layer = node(op, names, outputs, hidden_size=6, direction=direction, **attributes)
    return layer, inputs, weights, 14


X = {"x": normal(2, 6, 21, 18)}
ROWS = RANDOM.integers(-21, 21, (2, 5, 30, 18))
POOL = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1], "ceil_mode": 1}

# Larger than ONNX's own cases, so that the planner splits them; old opsets; and rare options.
NODES = [
    (node("Softmax", "x"), X, {}, 11),
    (node("LogSoftmax", "x", axis=2), X, {}, 11),
    (node("Clip", "x", min=-0.5), X, {}, 7),
    (node("Slice", "x", starts=[1, -5], ends=[99, -1], axes=[3, 1]), X, {}, 9),
    (node("Pad", "x", pads=[0, 1, -2, 3, 0, 0, 4, -1], value=2.0), X, {}, 9),
    (node("Pad", "x,pads", mode="reflect"), X, {"pads": ints(0, 1, 2, 3, 0, 0, 4, 1)}, 18),
    (node("Split", "x", "y,z", axis=1, split=[1, 5]), X, {}, 11),
    (node("TopK", "x", "y,z", k=4, axis=2), X, {}, 9),
    (node("ReduceL2", "x", axes=[0, -1]), X, {}, 11),
    (node("Unsqueeze", "x", axes=[5, 0]), X, {}, 11),
    (node("LRN", "x", size=3, alpha=0.5), X, {}, 13),
    (node("MaxPool", "x", "y,z", **POOL), X, {}, 12),
    (node("AveragePool", "x", count_include_pad=1, **POOL), X, {}, 19),
    (node("AveragePool", "x", **POOL), X, {}, 11),
    (node("Resize", "x,s"), X, {"s": np.float32([1, 1, 0.6, 2.5])}, 10),
    (node("Resize", "x,s", mode="linear"), X, {"s": np.float32([1, 1, 0.6, 2.5])}, 10),
    (node("Resize", "x,,,s", mode="cubic", antialias=1), X, {"s": ints(2, 6, 8, 31)}, 19),
    (node("CumSum", "x,axis", exclusive=1, reverse=1), {**X, "axis": np.array(-2)}, {}, 14),
    (node("GatherElements", "x,i", axis=2), {**X, "i": ROWS}, {}, 13),
    (
        node("ScatterElements", "x,i,u", axis=2, reduction="max"),
        {**X, "i": ROWS, "u": normal(*ROWS.shape)},
        {},
        18,
    ),
    (node("Mod", "a,b"), {"a": ROWS, "b": ROWS[0] | 1}, {}, 13),
    recurrent("RNN", 1, "reverse", activations=["LeakyRelu"], activation_alpha=[0.3], clip=2.0),
    recurrent("GRU", 3, "bidirectional", linear_before_reset=1),
    recurrent("GRU", 3, "forward", clip=0.7),
    recurrent("LSTM", 4, "bidirectional", "y,h,c", clip=0.9),
    recurrent("LSTM", 4, "forward", "y,h,c", input_forget=1),
]


@pytest.mark.parametrize(
    ("layer", "inputs", "weights", "opset"), NODES, ids=[it[0].op_type for it in NODES]
)
def test_a_node_matches_onnx_runtime(layer, inputs, weights, opset):
    proto = model([layer], inputs, ",".join(layer.output), weights, opset)
    assert_matches_onnx_runtime(proto, inputs, atol=1e-4)


@pytest.mark.parametrize("network", [resnet, mobilenet])
def test_a_network_with_random_weights_matches_onnx_runtime(network):
    image = normal(2, 3, 64, 64)
    assert_matches_onnx_runtime(network(image, 8), {"image": image})


@pytest.mark.parametrize(("opset", "expected"), [(11, 1 / 6), (13, 1 / 3)])
def test_the_opset_is_honoured(opset, expected):
    x = np.zeros((1, 2, 3), np.float32)
    (y,) = tl.onnx.load(model([node("Softmax", "x")], {"x": x}, opset=opset)).run([x])
    np.testing.assert_allclose(y, np.full(x.shape, expected), rtol=1e-6)


def affine(rows="batch"):
    inputs = {"x": (np.float32, [rows, 3]), "b": (np.float32, [rows, 1]), "w": (np.float32, [3, 2])}
    nodes = [node("MatMul", "x,w", "p", name="project"), node("Add", "p,b", name="shift")]
    return model(nodes, inputs, weights={"w": np.ones((3, 2), np.float32)})


def test_each_set_of_sizes_compiles_once(device):
    loaded = tl.onnx.load(affine().SerializeToString(), layout="column_major")
    assert (loaded.input_names, loaded.output_names, loaded.open_dims) == (
        ["x", "b"],
        ["y"],
        ["batch"],
    )
    for rows in (4, 0, 4):
        x, b = normal(3, 2 * rows).T[::2], normal(rows, 1)
        (y,) = loaded.run({"b": b, "x": x})
        np.testing.assert_allclose(y, np.tile(x.sum(1, keepdims=True) + b, 2), atol=1e-6)
        assert y.flags.f_contiguous
    assert loaded._native.compilations == 2


def test_unnamed_dimensions_are_independent(device):
    loaded = tl.onnx.load(affine(None), dims={"x[0]": 4})
    assert loaded.open_dims == ["b[0]"]
    assert loaded.run([normal(4, 3), normal(1, 1)])[0].shape == (4, 2)


def test_a_program_shows_the_nodes_and_holds_the_weights(device):
    loaded = tl.onnx.load(affine(), dims={"batch": 5})
    program, x, b = loaded.compile(), normal(5, 3), normal(5, 1)
    np.testing.assert_array_equal(np.asarray(program.run(x, b)[0]), loaded.run([x, b])[0])
    assert "project/matmul" in loaded.schedule() and "dot_general" in loaded.lowered()
    assert program.estimate().host_bytes == x.nbytes + b.nbytes + 5 * 2 * 4


def test_only_an_input_that_decides_a_shape_is_specialised_on(device):
    nodes = [
        node("Shape", "x", "size"),
        node("Div", "size,parts", "columns"),
        node("Concat", "parts,columns", "shape", axis=0),
        node("Reshape", "x,shape", "rows"),
        node("Clip", "rows,least"),
    ]
    x = np.arange(6, dtype=np.float32)
    loaded = tl.onnx.load(model(nodes, {"x": x, "parts": ints(2), "least": x[0]}))
    for parts, least in [(2, 1), (2, 4), (3, 4)]:
        (y,) = loaded.run([x, ints(parts), x[least]])
        np.testing.assert_array_equal(y, x.clip(least).reshape(parts, -1))
    assert loaded._native.compilations == 2
    lowered = loaded.compile([x, ints(2), x[0]]).lowered()
    assert "max" in lowered and "div" not in lowered
    with pytest.raises(ValueError, match='input "parts" decide a shape'):
        loaded.compile()


def test_scalars_stay_0_d_and_random_nodes_draw_on_the_tiles(device):
    nodes = [
        node("RandomNormal", "", "r", shape=[200, 100], mean=3.0),
        node("ReduceMean", "r", keepdims=0),
    ]
    loaded = tl.onnx.load(model(nodes, {}), layout="column_major")
    first, second = loaded.run([])[0], loaded.run([])[0]
    assert first.shape == () and first != second and abs(first - 3) < 0.05


def test_a_model_that_does_not_fit_says_how_much_it_needs_and_spreads_over_chips():
    x, weights = normal(2, 100), {name: normal(100, 100) / 10 for name in "uvw"}
    nodes = [node("MatMul", "x,u", "a"), node("MatMul", "a,v", "b"), node("MatMul", "b,w")]
    loaded = tl.onnx.load(model(nodes, {"x": x}, weights=weights))
    with tl.Device(tiles=8, tile_bytes=4096), pytest.raises(tl.TileMemoryError) as caught:
        loaded.run([x])
    assert "need 120000 bytes" in str(caught.value) and "about 8 leave room" in str(caught.value)
    with tl.Device(tiles=8, tile_bytes=4096, chips=8):
        (y,) = loaded.run([x])
    np.testing.assert_allclose(y, x @ weights["u"] @ weights["v"] @ weights["w"], atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "text", "inputs"),
    [
        (ValueError, 'input "b" is missing', [normal(2, 3)]),
        (ValueError, "got 3 arrays", [normal(2, 3)] * 3),
        (TypeError, 'input "x" is f64', [np.ones((2, 3)), normal(2, 1)]),
        (ValueError, 'input "b" is f32.2.,', [normal(2, 3), normal(2)]),
        (
            ValueError,
            '"b" makes the dimension "batch" 5, but input "x"',
            [normal(2, 3), normal(5, 1)],
        ),
        (ValueError, '"w" has an initializer', {"w": normal(3, 2)}),
        (ValueError, 'no input "z"', {"z": 0}),
        (TypeError, "a list or a dict", normal(2, 3)),
    ],
)
def test_wrong_inputs_are_named(kind, text, inputs):
    with pytest.raises(kind, match=text):
        tl.onnx.load(affine()).run(inputs)


def test_one_error_lists_everything_that_is_unsupported():
    nodes = [
        node("TfIdfVectorizer", "x", "a", name="first"),
        node("Relu", "a", "b", name="second", slope=1),
        node("Cast", "b", "c", name="third", to=onnx.TensorProto.STRING),
        node("Relu", "c", domain="custom"),
    ]
    with pytest.raises(tl.onnx.UnsupportedError) as caught:
        tl.onnx.load(model(nodes, X))
    for line in (
        'TfIdfVectorizer, in node "first"',
        'slope of Relu, in node "second"',
        "(string)",
        "custom.Relu",
    ):
        assert line in str(caught.value)


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("not an ONNX model", b"\xff" * 64),
        ("not an ONNX model", b""),
        ("not an ONNX model", affine().SerializeToString()[:-30]),
        ("no outputs", model([node("Relu", "x")], X, "")),
        ("cycle", model([node("Add", "x,y", "z"), node("Relu", "z")], X)),
        ('reads "z"', model([node("Relu", "z")], X)),
        ("older than 7", model([node("Relu", "x")], X, opset=6)),
        ("can't be read", "no/such/model.onnx"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_malformed_model_is_refused(text, source):
    with pytest.raises(ValueError, match=text):
        tl.onnx.load(source)


def test_weight_files_must_lie_inside_the_models_folder(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    path, weights = tmp_path / "model/m.onnx", tmp_path / "model/weights.bin"
    onnx.save(affine(), path, save_as_external_data=True, location=weights.name, size_threshold=0)
    monkeypatch.chdir(path.parent)
    inputs = [np.ones((1, 3), np.float32), np.zeros((1, 1), np.float32)]
    assert tl.onnx.load("m.onnx").run(inputs)[0].tolist() == [[3, 3]]
    with pytest.raises(ValueError, match="came from bytes"):
        tl.onnx.load(path.read_bytes())

    outside = weights.rename(tmp_path / "outside.bin")
    weights.symlink_to(outside)
    (path.parent / "short.bin").write_bytes(b"1234")
    for location in (weights.name, "../outside.bin", str(outside), "short.bin"):
        proto = onnx.load(path, load_external_data=False)
        proto.graph.initializer[0].external_data[0].value = location
        path.write_bytes(proto.SerializeToString())
        with pytest.raises(ValueError, match=r"inside the model's folder|has 4 for it"):
            tl.onnx.load(path)


def test_damaged_models_run_or_raise_an_ordinary_error(device):
    draw, ran = random.Random(0), 0
    for layer, inputs, weights, opset in NODES:
        whole = model([layer], inputs, ",".join(layer.output), weights, opset).SerializeToString()
        for _ in range(60):
            damaged = bytearray(whole)
            damaged[draw.randrange(min(len(whole), 250))] = draw.choice([0, 1, 2, 3, 9, 127])
            with contextlib.suppress(ValueError, TypeError, IndexError, MemoryError):
                tl.onnx.load(damaged).run(inputs)
                ran += 1
    assert ran > 50


def test_the_back_end_runs_a_single_node():
    (y,) = tl.onnx.backend.run_node(node("Neg", "x"), [ints(1, -2)])
    assert y.tolist() == [-1, 2]
