"""An edit to any code that runs must reach the compiled kernels and DVC's hashes."""

import ast
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from acdl._utils.code import _sources, hash_code

pytestmark = pytest.mark.slow

KERNEL = """
from acdl._numerics.jit import kernel
from helper import STEP, inner

@kernel
def outer(x):
    return inner(x) + STEP
"""
HELPER = """
from acdl._numerics.jit import kernel
STEP = {step}

@kernel
def inner(x):
    return {factor} * x
"""


def python(code):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, env=environment
    )
    return done.stdout.strip()


def test_a_kernel_is_recompiled_when_what_it_inlines_changes(here):
    (here / "mine.py").write_text(KERNEL)
    probe = "from mine import outer; print(outer(1), len(outer.stats.cache_hits))"
    for factor, step, expected in ((2, 10, "12 0"), (2, 10, "12 1"), (3, 20, "23 0")):
        (here / "helper.py").write_text(HELPER.format(factor=factor, step=step))
        assert python(probe) == expected


@pytest.mark.parametrize(
    "line",
    [
        "import tools.helper",
        "from tools import helper",
        "from .helper import VALUE",
        "def later():\n    from . import helper",
    ],
)
def test_the_code_hash_follows_every_form_of_import(line, here):
    (here / "tools").mkdir()
    (here / "tools/method.py").write_text(line)
    hashes = []
    for text in ("VALUE = 1", '"""Words."""\nVALUE = 2', '"""Others."""\nVALUE = 2  # why'):
        (here / "tools/helper.py").write_text(text)
        hashes.append(
            python("from acdl._utils.code import hash_code; print(hash_code('tools.method'))")
        )
    assert hashes[0] != hashes[1] == hashes[2]


def test_an_edit_of_one_method_retrains_no_other():
    shared = _sources(("acdl.experiment.protocol.training",))
    assert "acdl.models.base" in shared
    assert not [
        name for name in shared if name.startswith(("acdl.models.plus", "acdl.models.acdl"))
    ]


def test_threads_never_parse_at_once(monkeypatch):
    parse, inside, crowds = ast.parse, [], []

    def slow_parse(source):
        inside.append(source)
        time.sleep(0.005)
        crowds.append(len(inside))
        return parse(inside.pop())

    with monkeypatch.context() as patch, ThreadPoolExecutor(4) as pool:
        patch.setattr(ast, "parse", slow_parse)
        assert len(set(pool.map(hash_code, ["pluggy"] * 4))) == 1
    assert set(crowds) == {1}
