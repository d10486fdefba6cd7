import ast
import graphlib
import subprocess
import sys

import pytest

from tests.support import ROOT

PURE_IMPORTS = {
    "collections",
    "dataclasses",
    "functools",
    "heapq",
    "math",
    "llvmlite",
    "numba",
    "operator",
    "numpy",
    "typing",
    "itertools",
    "scipy",
}


def imports_of(package):
    found = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                found.add("." if node.level else node.module.split(".")[0])
    return found


@pytest.mark.parametrize("package", ["policy", "channel_emulator"])
def test_pure_packages_import_neither_the_others_nor_io(package):
    found = imports_of(package)
    assert "numpy" in found
    assert found - PURE_IMPORTS <= {package}


def test_the_receiver_imports_both_and_no_tests():
    found = imports_of("receiver")
    assert {"policy", "channel_emulator"} <= found
    assert not found & {"tests", "benchmarks"}


def test_the_command_starts_without_numpy():
    code = "import sys, receiver.cli.main; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("depth", [2, None], ids=["folders", "modules"])
def test_no_import_goes_in_a_circle(depth):
    """Imports within functions, and those for types alone, count too."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "receiver").rglob("*.py")
    }
    graph = {}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module in paths:
                for alias in node.names:
                    target = f"{node.module}.{alias.name}"
                    source, target = (
                        ".".join(name.split(".")[:depth])
                        for name in (module, target if target in paths else node.module)
                    )
                    graph.setdefault(source, set()).update({target} - {source})
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 15
