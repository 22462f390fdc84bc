"""ONNX's own node cases, which its package generates in memory, on the simulated device."""

import collections
import pathlib
import unittest
import warnings

import numpy as np
import onnx
import tilery as tl
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner

MANUAL = (pathlib.Path(__file__).parents[2] / "docs/onnx.md").read_text()

# A faithful evaluation misses these too. The manual gives the reasons.
KNOWN_MISSES = {
    f"test_logsoftmax_small_log_probability_float{bits}_axis_{axis}_expanded{version}"
    for bits in (16, 32, 64)
    for axis in (0, 1, -1)
    for version in ("", "_ver18")
}
KNOWN_MISSES |= {f"test_bernoulli{it}_expanded" for it in ("", "_double", "_seed")}
KNOWN_MISSES |= {"test_dft_inverse", "test_dft_inverse_opset19"}


def arrays(values):
    return [
        onnx.numpy_helper.to_array(it) if isinstance(it, onnx.TensorProto) else it for it in values
    ]


def outcome(case):
    try:
        prepared = tl.onnx.backend.prepare(case.model)
        for inputs, expected in case.data_sets:
            outputs = prepared.run(arrays(inputs))
            expected = [np.asarray(it) for it in arrays(expected)]
            Runner.assert_similar_outputs(expected, outputs, case.rtol, case.atol)
    except unittest.SkipTest:
        return "refused"
    except AssertionError:
        return "wrong"
    return "passed"


def test_every_case_passes_or_is_refused():
    outcomes = collections.defaultdict(set)
    with warnings.catch_warnings(), tl.Device("mk2"):
        warnings.simplefilter("ignore")  # Some of the generators overflow on purpose.
        for case in collect_testcases(None):
            outcomes[outcome(case)].add(case.name)
    assert outcomes["wrong"] == KNOWN_MISSES
    passed, refused = len(outcomes["passed"]), len(outcomes["refused"])
    assert passed >= 1850 and f"{passed:,} pass, {refused} are refused" in MANUAL
