"""The mutation script names modules that exist."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPT = runpy.run_path(str(ROOT / "tests" / "mutants.py"))


@pytest.mark.parametrize("module", SCRIPT["MODULES"])
def test_each_module_has_files(module):
    assert SCRIPT["files_of"](module, ROOT)


def test_a_module_is_its_file_and_its_folder(tmp_path):
    source = Path("crates/some-crate/src")
    names = ["a/b.rs", "a/b/c/mod.rs", "a/b/d.rs", "a/bb.rs", "b.rs"]
    for name in names:
        (tmp_path / source / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / source / name).touch()
    assert SCRIPT["files_of"]("some_crate::a::b", tmp_path) == [source / it for it in names[:3]]
    with pytest.raises(LookupError, match="no module some_crate::a::gone"):
        SCRIPT["files_of"]("some_crate::a::gone", tmp_path)
