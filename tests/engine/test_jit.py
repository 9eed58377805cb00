"""The cache of compiled kernels, and what compiled code may refer to."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nechain

PACKAGE = Path(nechain.__file__).parent
DECORATORS = {"kernel", "routine", "inline"}


def run_python(script, **environment):
    """The words that a script prints, in a process that has Numba's own choice of cache folder."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, "-B", "-c", script],
        env=inherited | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_the_cache_notices_an_edit_to_a_helper_two_imports_away(tmp_path):
    copy = tmp_path / "nechain"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    module = "from nechain.engine.jit import {0}\n{1}\n@{0}\ndef {2}():\n    return {3}\n".format
    (copy / "outer.py").write_text(module("kernel", "from nechain.middle import g", "f", "g()"))
    (copy / "middle.py").write_text(module("routine", "from nechain.inner import h", "g", "h()"))

    def value_and_cache_hits(value):
        (copy / "inner.py").write_text(module("inline", "", "h", value))
        script = "from nechain.outer import f; print(f(), f.stats.cache_hits.total())"
        return run_python(script, PYTHONPATH=str(tmp_path))

    assert value_and_cache_hits(1) == ["1", "0"]
    assert value_and_cache_hits(1) == ["1", "1"]
    assert value_and_cache_hits(2) == ["2", "0"]


def test_an_untested_numba_is_left_unpatched_and_writes_the_golden_bytes(tmp_path):
    # tests/archive/test_golden.py checks the same bytes with the patches.
    script = """
import numba
numba.__version__ = "0.999.0"
from nechain.engine.range_coder import finish_writing
from tests.archive.test_golden import test_the_same_bytes_are_written
test_the_same_bytes_are_written("messages-counting")
print(len(finish_writing.stats.cache_misses), "get_call_template" in vars(finish_writing))
print(finish_writing._compiler.pipeline_class.__module__)
"""
    path = os.pathsep.join([str(PACKAGE.parent), str(Path(__file__).parents[2])])
    printed = run_python(script, NUMBA_CACHE_DIR=str(tmp_path), PYTHONPATH=path)
    assert printed == ["1", "False", "numba.core.compiler"]


def lazy_names_in_compiled_code(source):
    """Numba cannot resolve them, and the cache's fingerprint does not follow their imports."""
    nodes = list(ast.walk(ast.parse(source)))
    lazy = {
        alias.asname or alias.name.partition(".")[0]
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom) and node.is_lazy
        for alias in node.names
    }
    return lazy & {
        name.id
        for node in nodes
        if isinstance(node, ast.FunctionDef)
        and any(ast.unparse(each).split(".")[-1] in DECORATORS for each in node.decorator_list)
        for statement in node.body
        for name in ast.walk(statement)
        if isinstance(name, ast.Name)
    }


def test_no_compiled_function_uses_a_lazily_imported_name():
    planted = "lazy from a import b, c as d, E\n@inline\ndef f(x: E): return d(x)\ndef g(): b()"
    assert lazy_names_in_compiled_code(planted) == {"d"}
    found = {path: lazy_names_in_compiled_code(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
    assert not {path: names for path, names in found.items() if names}
