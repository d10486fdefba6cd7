"""A user without a home, a read-only installation, a full disk and too little memory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from receiver.cli.failures import machine_failure
from tests.support import MABCSS, ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and devices")

DECODE = """
import numpy as np
from receiver.iq_files.formats import FORMATS
from receiver.dsp import decoding
buffer, out = decoding.SampleBuffer(FORMATS["cs8"], 1, 1, 0), np.empty(1, np.complex64)
buffer.room(out)[:] = bytes([64, 32])
buffer.decode(out)
print(out[0], sum(decoding._rescale.stats.cache_hits.values()))
"""


@pytest.fixture
def service(tmp_path):
    """Runs Python over a copy of the packages in which not even root can make a __pycache__."""
    for package in ("receiver", "policy", "channel_emulator"):
        ignored = shutil.ignore_patterns("__pycache__")
        copy = shutil.copytree(ROOT / package, tmp_path / package, ignore=ignored)
        for module in copy.rglob("__init__.py"):
            module.with_name("__pycache__").touch()
    (tmp_path / "tmp").mkdir()

    def run(code, **variables):
        environment = {"HOME": os.devnull, "TMPDIR": str(tmp_path / "tmp")} | variables
        command = [sys.executable, "-c", code]
        return subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=environment
        )

    return run


def test_a_service_compiles_once_into_a_private_folder(service, tmp_path):
    results = [service(DECODE) for _ in range(2)]
    assert [(r.stdout, r.stderr) for r in results] == [(f"(0.5+0.25j) {n}\n", "") for n in (0, 1)]
    (folder,) = (tmp_path / "tmp").iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700


def test_a_folder_that_others_can_write_is_not_used(service, tmp_path):
    (shared := tmp_path / "tmp" / f"mabcss-cache-{os.getuid()}").mkdir()
    shared.chmod(0o777)
    assert service(DECODE).stdout == "(0.5+0.25j) 0\n"
    assert list((tmp_path / "tmp").rglob("*")) == [shared]


@pytest.mark.parametrize("variable", ["CACHE_DIRECTORY", "HOME"])
def test_a_folder_that_the_user_has_is_preferred(service, tmp_path, variable):
    service(DECODE, **{variable: str(tmp_path / "own")})
    assert list((tmp_path / "own").rglob("*.nbi"))
    assert not list((tmp_path / "tmp").iterdir())


def test_no_folder_at_all_is_one_line(service):
    code = "import sys; from receiver.cli.main import main; sys.argv[1:] = {}; main()"
    result = service(code.format(["run", "--bind", "none"]), CACHE_DIRECTORY=os.devnull)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "NUMBA_CACHE_DIR" in result.stderr


@pytest.mark.parametrize("arguments", ["schema", "--help", "run --print-config"])
def test_output_to_a_full_disk_is_one_line(arguments):
    with Path("/dev/full").open("w") as full:
        command = [MABCSS, *arguments.split()]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "No space left on device" in result.stderr


@pytest.mark.parametrize("warm", [False, True], ids=["loading a library", "making an array"])
def test_a_failed_allocation_is_one_line(tmp_path, warm):
    with (tmp_path / "a.cs8").open("wb") as file:
        file.truncate(1 << 27)
    code = f"""
import resource, numpy
from receiver.cli.main import main
if {warm}:
    from receiver import Receiver
    list(Receiver(source="a.cs8", rate="1M", bind="none", slots=2))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (20 << 20),) * 2)
main()
"""
    arguments = f"run --source a.cs8 --rate 1M --bind none --slots 1 --snapshots {1 << 19}"
    command = [sys.executable, "-c", code, *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=tmp_path)
    lines = [line for line in result.stderr.splitlines() if not line.startswith("Starting")]
    assert (result.returncode, len(lines)) == (1, 1)
    assert lines[0].startswith("mabcss: out of memory")


def test_keys_that_did_not_fit_leave_nothing_in_the_way(tmp_path):
    command = ["sh", "-c", 'ulimit -f 0; exec "$0" keys k', MABCSS]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert not list((tmp_path / "k").iterdir())


def test_a_fault_of_the_program_is_not_blamed_on_the_machine():
    assert machine_failure(KeyError("slot")) is None
    assert machine_failure(FileNotFoundError(2, "No such file or directory")) is None
