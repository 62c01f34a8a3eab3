import importlib
import sys
from functools import partial

import numpy as np
import pytest

from ardepth.evaluation.cases import Case
from ardepth.evaluation.fingerprints import code_fingerprint
from ardepth.evaluation.methods import METHODS
from ardepth.evaluation.scenes import generate_scene

FILES = {
    "mine.py": '''
import functools, re
import jax, numpy as np
import mine_tools
SETTINGS = {"gain": 1.5, "rule": re.compile("a+"), "table": np.zeros(5000)}
class Net:
    """Some words."""
    width: int
    def __init__(self, width): self.width = width
    def __call__(self, x): return x + self.width
net = Net(8)
@functools.lru_cache
def helper(): return 3
@jax.jit
def compiled(x): return x * 7
def unused(): return 11
def method(x, power=2):
    """Some words."""
    from mine_late import late  # a remark
    y = np.clip(x, a_min=0) * SETTINGS["gain"] * helper() * mine_tools.tool() * late()
    return compiled(net(y)) ** power, np.load("weights.npy")
''',
    "mine_tools.py": "def tool(): return 4\ndef other(): return 12",
    "mine_late.py": "def late(): return 5",
    "weights.npy": "first",
}


@pytest.mark.parametrize(
    "old, new, matters",
    [
        ("** power", "* power", True),
        ("power=2", "power=3", True),
        ("a_min", "a_max", True),
        ("1.5", "1.6", True),
        ("a+", "b+", True),
        ("np.zeros(5000)", "np.arange(5000.0) == 2500", True),
        ("Net(8)", "Net(9)", True),
        ("x + self", "x - self", True),
        ("return 3", "return 30", True),
        ("x * 7", "x * 70", True),
        ("return 4", "return 40", True),
        ("return 5", "return 50", True),
        ("first", "second", True),
        ("Some words.", "Other\nwords.", False),
        ("# a remark", "\n\n", False),
        ("return 11", "return 110", False),
        ("return 12", "return 120", False),
    ],
)
def test_only_an_edit_that_can_change_the_result_counts(tmp_path, monkeypatch, old, new, matters):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def fingerprint(files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        importlib.invalidate_caches()
        try:
            return code_fingerprint(importlib.import_module("mine").method)
        finally:
            for name in ("mine", "mine_tools", "mine_late"):
                sys.modules.pop(name, None)

    before = fingerprint(FILES)
    edited = {name: text.replace(old, new) for name, text in FILES.items() if old in text}
    assert edited and (fingerprint(edited) != before) == matters


def test_bound_values_count():
    variants = [partial(np.clip, a_min={"low": low}) for low in (0, 0, 1)]
    first, same, other = map(code_fingerprint, variants)
    assert first == same != other


def test_running_a_built_in_method_leaves_its_fingerprint():
    before = [code_fingerprint(method.predict) for method in METHODS.values()]
    for method in METHODS.values():
        method.predict(Case(generate_scene("room", (60, 81)), "simulated", "grid"))
    assert [code_fingerprint(method.predict) for method in METHODS.values()] == before
    assert len(set(before)) == len(METHODS)
