"""The disk cache of compiled kernels."""

import ast
import importlib
import os
import subprocess
import sys
from pathlib import Path

import simbridge
from simbridge.jit import compiler

PACKAGE_DIRECTORY = Path(simbridge.__file__).parent


def test_cache_key_covers_every_module_that_compiled_code_uses():
    """A change to a constant in a file outside the key would leave stale code in the cache."""
    checked_modules = set()
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        tree = ast.parse(path.read_bytes())
        compiled_functions = [
            node
            for node in tree.body
            if isinstance(node, ast.FunctionDef)
            and ast.unparse(node).startswith(("@jit_inline", "@jit_kernel"))
        ]
        used_names = {
            node.id
            for function in compiled_functions
            for statement in function.body
            for node in ast.walk(statement)
            if isinstance(node, ast.Name)
        }
        for node in tree.body:
            is_internal_import = ast.unparse(node).startswith("from simbridge")
            if is_internal_import and used_names & {alias.name for alias in node.names}:
                source = Path(importlib.import_module(node.module).__file__).read_bytes()
                assert compiler._COMPILED_SOURCE_PATTERN.search(source), (
                    f"compiled code in {path.name} uses {node.module}, which the cache key does not cover"
                )
                checked_modules.add(node.module)
    assert "simbridge.core.signals" in checked_modules


def test_compilation_is_logged_once_and_damaged_or_unwritable_cache_is_not_fatal(tmp_path):
    script = (
        "import logging; logging.basicConfig(level='INFO')\n"
        "import numpy as np; from simbridge.monitor.resampler import *\n"
        "row = np.zeros((1, 29))\n"
        "print(resample_to_ticks(create_resampler_state(), np.zeros(1), row, row == 0, row.copy()))"
    )

    def run_script(cache_directory):
        environment = os.environ | {"SIMBRIDGE_CACHE": str(cache_directory)}
        process = subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
        )
        assert process.stdout == "(1, 1)\n"
        return process.stderr

    assert "Compiling the resampler" in run_script(tmp_path)
    assert run_script(tmp_path) == ""
    for pattern, size_bytes in (("*.nbi", 0), ("*.nbc", 1000)):
        os.truncate(next(tmp_path.rglob(pattern)), size_bytes)
        assert "Compiling the resampler" in run_script(tmp_path)
    assert run_script(tmp_path) == ""
    (tmp_path / "file").touch()
    assert "set SIMBRIDGE_CACHE" in run_script(tmp_path / "file" / "cache")
