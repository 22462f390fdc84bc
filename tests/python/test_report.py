"""Profiles as files and as differences. The page itself is in test_report_page.py."""

import json
import pathlib
import pickle

import numpy as np
import pytest
import tilery as tl


def swapped(device, length, **options):
    x = tl.tile_put_sharded(np.ones((2, length), np.int32), (0, 1))
    with device.profile(**options) as profile:
        tl.tile_gather(x, (1, 0), x.tiles)
    return profile


def test_a_profile_loads_back_and_pickles(device, tmp_path):
    profile = swapped(device, 100, values=True)
    profile.save(tmp_path / "run.JSON")
    for copy in tl.Profile.load(tmp_path / "run.JSON"), pickle.loads(pickle.dumps(profile)):
        assert copy == profile and copy.ops == profile.ops and copy.to_html() == profile.to_html()


def test_a_version_1_file_loads():
    profile = tl.Profile.load(pathlib.Path(__file__).parents[1] / "report" / "profile-v1.json")
    assert (profile.cycles, profile.ops[1].forced_bytes) == (15205, 16)


def test_the_split_the_findings_and_the_trace(device, tmp_path):
    profile = swapped(device, 100)
    assert profile.split == tl.Split(compute=0, exchange=1, host=0, waiting=0)
    assert [it.topic for it in profile.findings] == ["exchange", "idle"]
    assert str(profile.findings[1]) == "14 of 16 tiles are idle throughout."

    profile.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [it["args"]["cycles"] for it in events if it["ph"] == "X"] == [253 + 100] * 2


def test_a_difference(device):
    diff = swapped(device, 50).diff(swapped(device, 100))
    assert diff.totals["exchange_bytes"] == (800, 400)
    assert [(before.cycles, after.cycles) for before, after in diff.ops] == [(353, 303)]
    assert "-50.0%  exchange bytes" in repr(diff)


def test_recording_values_runs_a_vertex_no_more_often(device):
    shards = []

    @tl.vertex()
    def counted(x):
        shards.append(x.item())
        return x + 1

    with device.profile(values=True) as profile:
        tl.jit(lambda x: counted(counted(x)))(tl.tile_put_sharded(np.int32([0, 10]), (0, 1)))
    assert sorted(shards) == [0, 1, 10, 11]
    assert json.loads(profile.to_json())["values"]["arrays"][-1]["shards"] == [
        [0, ["2"]],
        [1, ["12"]],
    ]


def test_bad_arguments_are_typed_errors(device, tmp_path):
    profile = swapped(device, 1)
    for kind, text, call in [
        (ValueError, "html or .json", lambda: profile.save(tmp_path / "run.pdf")),
        (ValueError, "none.json", lambda: tl.Profile.load(tmp_path / "none.json")),
        (ValueError, "isn't a profile", lambda: tl.Profile.from_json("<html>")),
        (TypeError, "not a path", lambda: profile.save(3)),
        (TypeError, "must be a string", lambda: tl.Profile.from_json(None)),
        (TypeError, "must be a profile", lambda: profile.diff("old.json")),
    ]:
        with pytest.raises(kind, match=text) as caught:
            call()
        assert isinstance(caught.value, tl.TileryError)
