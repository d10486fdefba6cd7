import subprocess
from contextlib import ExitStack

import pytest

from tests.support import MABCSS


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def launch(stack):
    def launch(*arguments, program=MABCSS):
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        process = stack.enter_context(subprocess.Popen([program, *map(str, arguments)], **pipes))
        stack.callback(process.kill)
        return process

    return launch
