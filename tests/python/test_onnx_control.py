"""Control flow, functions and shapes that depend on data, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
import tilery as tl
from onnx import parser
from onnx_models import by_onnx_runtime

X = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)


def parsed(body, outputs="float[?, ?] y", functions=""):
    header = '<ir_version: 10, opset_import: ["" : 21, "own" : 1]>'
    return parser.parse_model(
        f"{header} model (float[5, 3] x) => ({outputs}) {{ {body} }} {functions}"
    )


SIGN = """
    zero = Constant <value_float = 0.0> ()
    total = ReduceSum <keepdims = 0> (x)
    is_up = Greater (total, zero)
"""
COUNT = """
    four = Constant <value_int = 4> ()
    yes = Constant <value = bool {1}> ()
"""
COMPILED = {
    "branch": parsed(
        SIGN
        + """
        y = If (is_up) <then_branch = a () => (float[5, 3] p) { p = Exp (x) },
                        else_branch = b () => (float[5, 3] q) { q = Mul (x, total) }>"""
    ),
    "until": parsed(
        COUNT
        + """
        y = Loop ("", yes, x) <body = b (int64 i, bool on, float[5, 3] v)
                                      => (bool more, float[5, 3] w) {
            w = Add (v, v)
            size = ReduceL1 <keepdims = 0> (w)
            most = Constant <value_float = 900.0> ()
            more = Less (size, most)
        }>"""
    ),
    "stacking": parsed(
        COUNT
        + """
        y, z = Loop (four, yes, x) <body = b (int64 i, bool on, float[5, 3] v)
                                           => (bool more, float[5, 3] w, float[3] row) {
            more = Identity (on)
            row = Gather (v, i)
            w = Mul (x, row)
        }>""",
        "float[5, 3] y, float[4, 3] z",
    ),
    "scan": parsed(
        """
        first = Constant <value = float[5] {1, 2, 3, 4, 5}> ()
        y, z = Scan (first, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1],
                                scan_input_directions = [1],
                                body = b (float[5] v, float[5] column)
                                       => (float[5] w, float[5] seen) {
            w = Add (v, column)
            seen = Mul (v, first)
        }>""",
        "float[5] y, float[5, 3] z",
    ),
    "functions": parsed(
        "y = own.Twice <slope = 0.5> (x)",
        functions="""
        <domain: "own", opset_import: ["" : 21]>
        Leak <slope> (a) => (b) { inner = LeakyRelu <alpha: float = @slope> (a)  b = Neg (inner) }
        <domain: "own", opset_import: ["" : 21, "own" : 1]>
        Twice <slope> (a) => (b) {
            inner = own.Leak <slope: float = @slope> (a)
            b = own.Leak (inner)
        }""",
    ),
}
STAGED = {
    "nonzero": parsed("kept = Relu (x)  where = NonZero (kept)  y = Cast <to = 1> (where)"),
    "unequal branches": parsed(
        SIGN
        + """
        y = If (is_up) <then_branch = a () => (float[?, ?] p) { p = Transpose (x) },
                        else_branch = b () => (float[?, ?] q) { q = Concat <axis = 0> (x, x) }>"""
    ),
    "growing": parsed(
        COUNT
        + """
        y = Loop (four, yes, x) <body = b (int64 i, bool on, float[?, ?] v)
                                        => (bool more, float[?, ?] w) {
            more = Identity (on)
            w = Concat <axis = 0> (v, x)
        }>"""
    ),
}
RANGE = parsed(
    SIGN
    + """
    flipped = Transpose (x)
    products = MatMul (x, flipped)
    most = ReduceMax <keepdims = 0> (products)
    step = Constant <value_float = 0.5> ()
    y = Range (zero, most, step)""",
    "float[?] y",
)


def assert_matches(model, proto, x):
    for actual, expected in zip(model.run([x]), by_onnx_runtime(proto, {"x": x}), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("host", [False, True], ids=["device", "mirror"])
@pytest.mark.parametrize("name", [*COMPILED, *STAGED])
def test_it_matches_onnx_runtime(name, host):
    proto = {**COMPILED, **STAGED}[name]
    with tl.Device(tiles=8, host=host):
        model = tl.onnx.load(proto)
        assert_matches(model, proto, X)
        assert_matches(model, proto, -X)
    assert model._native.compilations == (name in COMPILED)


@pytest.mark.parametrize(("name", "node"), [("nonzero", "NonZero"), ("growing", "Loop")])
def test_compile_names_the_node_that_stops_it(name, node):
    with pytest.raises(TypeError, match=rf"\({node}\)"):
        tl.onnx.load(STAGED[name]).compile()


def test_a_layer_that_decides_a_shape_runs_on_the_tiles_and_its_read_is_charged(device):
    with device.profile() as profile:
        assert_matches(tl.onnx.load(RANGE), RANGE, X)
    scopes = [it.scope or "" for it in profile.ops if it.host_bytes == 4]
    assert profile.flops >= 2 * 5 * 5 * 3 and any(it.startswith("Range") for it in scopes)


def test_a_function_that_calls_itself_is_refused():
    functions = '<domain: "own", opset_import: ["own" : 1]> Again (a) => (b) { b = own.Again (a) }'
    with pytest.raises(ValueError, match="calls itself"):
        tl.onnx.load(parsed("y = own.Again (x)", functions=functions))


def test_run_selects_outputs(device):
    model = tl.onnx.load(parsed("y = Neg (x)  z = Exp (x)", "float[5, 3] y, float[5, 3] z"))
    with device.profile() as profile:
        (y,) = model.run([X], outputs=["y"])
    np.testing.assert_array_equal(y, -X)
    assert not any("Exp" in (it.scope or "") for it in profile.ops)
    with pytest.raises(ValueError, match='no output "w"'):
        model.run([X], ["w"])


def test_a_recurrent_layers_program_does_not_grow_with_the_steps(device):
    def nodes(steps):
        layer = parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21]>
            model (float[{steps}, 1, 2] x, float[1, 8, 2] w) => (float[?, 1, 1, 2] y) {{
                y = LSTM <hidden_size = 2> (x, w, w) }}""")
        return tl.onnx.load(layer).lowered().count(" = ")

    assert nodes(2000) < 2 * nodes(20)


def test_the_command_runs_and_checks_in_stages(tmp_path, capfd):
    onnx.save(STAGED["nonzero"], tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", X)
    assert (
        tl._native.command(
            ["run", str(tmp_path / "m.onnx"), "-i", str(tmp_path / "x.npy"), "--check"]
        )
        == 0
    )
    text = capfd.readouterr().out
    assert f"y: f32[2, {(X > 0).sum()}]" in text and "at Relu_0" in text
