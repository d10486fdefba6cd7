"""Times the other commands and the Python API, small and large, each beside a baseline.

    python -m benchmarks.commands [SECTION...]

Every ratio is mabcss's time over the baseline's.
"""

import os
import pty
import resource
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir, closing, contextmanager, suppress
from pathlib import Path

import gymnasium
import msgspec
import numpy as np
import zmq
from msgspec.structs import replace

from benchmarks.files import repeat, survey_block
from benchmarks.pace import NOISELESS
from benchmarks.whole_run import ANY_PORT, PAPER, command_s
from receiver import Receiver, Settings
from receiver.bus.events import EventDetector
from receiver.bus.log import Log
from receiver.bus.messages import TOPICS, encode
from receiver.bus.publisher import Publisher
from receiver.notices import silenced
from tests.support import MABCSS, receive

RUN = ("run", "--bind", "none", "--fast", "--seed", "1")
FORMATS = ("jsonl", "csv", "sqlite")
RECEIVE_AND_APPEND = """
import sys, zmq
socket, topic = zmq.Context().socket(zmq.SUB), None
socket.subscribe(b"")
socket.connect(sys.argv[1])
with open("bare.jsonl", "ab") as file:
    while topic != b"summary":
        topic, body = socket.recv_multipart()
        file.write(body + b"\\n")
"""
SUBSCRIBE = "import sys, receiver\nfor _ in receiver.Subscriber(sys.argv[1]): pass"
# A child's peak memory starts at its parent's, so a small process stands in between.
METER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
sys.exit(status != 0)
"""
_SCALES = {"s": (1, ".2f"), "ms": (1e3, ".1f"), "µs": (1e6, ",.0f")}


def _row(work, ours_s, peer, peer_s, unit="s", remark=""):
    scale, form = _SCALES[unit.split()[0]]
    ours, beside = f"{ours_s * scale:{form}} {unit}{remark}", f"{peer}, {peer_s * scale:{form}}"
    return work, ours, beside, f"{ours_s / peer_s:#.2g}".rstrip(".")


def _call_s(function, *arguments, clock=time.process_time, **options):
    started_s = clock()
    function(*arguments, **options)
    return clock() - started_s


@contextmanager
def _scratch():
    with tempfile.TemporaryDirectory() as folder, chdir(folder), silenced():
        yield


def _drain(screen):
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
        while file.read(1 << 16):
            pass


def _process_s(command, terminal=False, meanwhile=lambda: None):
    """The process time of a command whose output goes to a pipe or a terminal that is read."""
    screen, output = pty.openpty() if terminal else os.pipe()
    threading.Thread(target=_drain, args=(screen,), daemon=True).start()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "120", "LINES": "40"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with subprocess.Popen(map(str, command), stdout=output, stderr=output, env=variables) as child:
        os.close(output)
        meanwhile()
    assert child.returncode == 0, command
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _messages(slots, **options):
    """Those of a run of `slots`, made of a short run's decisions over and over."""
    decisions, receiver = receive(slots=min(slots, 200_000 // options["channels"]), **options)
    detector = EventDetector(receiver.run.frequencies_hz, receiver.settings.event_hold)
    yield receiver.run
    for slot in range(slots):
        time_ns = decisions[0].time_ns + slot * 10**7
        yield (decision := replace(decisions[slot % len(decisions)], slot=slot, time_ns=time_ns))
        yield from detector.follow(decision)
    yield replace(receiver.summary, slots=slots, sequence=detector.next_sequence)


def _listening_s(command, terminal, messages):
    """With a queue that has no limit, so that the listener sets the pace and misses nothing."""

    def publish():
        socket.recv()
        for message in messages:
            socket.send_multipart([TOPICS[type(message)].encode(), encode(message)])

    with _scratch(), zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.sndhwm, socket.rcvtimeo = 0, 10_000
        socket.bind(ANY_PORT)
        return _process_s([*command, socket.last_endpoint.decode()], terminal, publish)


def _catching_up_s(messages):
    """By the clock, for a listener that joins just before the summary."""
    run, *missed, summary = messages
    with closing(Publisher(Settings(bind=ANY_PORT), run.channels, lambda: False)) as bus:
        for message in (replace(run, history=bus.history_endpoint), *missed):
            bus.send(message, encode(message))
        command = [MABCSS, "listen", bus.endpoint]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            while not bus.has_audience():
                time.sleep(0.001)
            started_s = time.perf_counter()
            bus.send(summary, encode(summary))
            assert sum(line.startswith(b"slot ") for line in child.stdout) == summary.slots
            return time.perf_counter() - started_s


def listen():
    quiet = [MABCSS, "listen", "-q"]
    listeners = {
        "bare": ([sys.executable, "-c", RECEIVE_AND_APPEND], False),
        "Subscriber": ([sys.executable, "-c", SUBSCRIBE], False),
        "-q": (quiet, False),
        "plain": ([MABCSS, "listen"], False),
        "live": ([MABCSS, "listen"], True),
        **{name: ([*quiet, "--log", f"log.{name}"], False) for name in FORMATS},
    }
    one_slot = list(_messages(1, **PAPER))
    start_s = {
        name: min(_listening_s(*listener, one_slot) for _ in range(3))
        for name, listener in listeners.items()
    }
    peer = "a bare pyzmq loop"
    yield _row("Start-up, with a log", start_s["jsonl"], peer, start_s["bare"])
    for slots, options in ((20_000, PAPER), (10_000, {"channels": 64}), (1000, {"channels": 4096})):
        messages, size = list(_messages(slots, **options)), f"N = {options['channels']:,}"
        slot_s = {
            name: (_listening_s(*listener, messages) - start_s[name]) / slots
            for name, listener in listeners.items()
        }
        for work, names in (
            ("`Subscriber`, `-q`, plain, live", ("Subscriber", "-q", "plain", "live")),
            ("JSON Lines, CSV, SQLite", FORMATS),
        ):
            yield (
                f"{size}: {work}",
                ", ".join(f"{slot_s[name] * 1e6:.0f}" for name in names) + " µs a slot",
                f"{peer}, {slot_s['bare'] * 1e6:.0f}",
                ", ".join(f"{slot_s[name] / slot_s['bare']:.1f}" for name in names),
            )
        work, history_s = f"{size}: from the history", _catching_up_s(messages) / slots
        yield _row(work, history_s, "from the bus", slot_s["plain"], "µs a slot")


def _decode_lines(path):
    with path.open("rb", buffering=1 << 20) as lines:
        for line in lines:
            msgspec.json.decode(line)


def _report_row(work, log, peer, peer_s):
    usage = subprocess.check_output([sys.executable, "-c", METER, MABCSS, "report", log])
    seconds, megabytes = map(float, usage.split())
    return _row(work, seconds, peer, peer_s, remark=f", {megabytes:.0f} MB")


def report():
    for slots, channels, branches, formats in (
        (10, 64, 8, ["jsonl"]),
        (100_000, 64, 8, FORMATS),
        (300, 12_000, 12_000, ["jsonl"]),
    ):
        with _scratch():
            logs = [Path(f"log.{name}") for name in formats]
            for path in logs:
                with closing(Log(path)) as log:
                    for message in _messages(slots, channels=channels, branches=branches):
                        log.send(message, encode(message))
            peer = (
                ("decoding the JSON alone", _call_s(_decode_lines, logs[0]))
                if slots > 10
                else ("`mabcss --help`", command_s("--help"))
            )
            for path in logs:
                yield _report_row(
                    f"N = {channels:,}, {slots:,} slots, `{path.suffix}`", path, *peer
                )


def _exhaust(**options):
    for _ in Receiver(**{"bind": "none", "fast": True, "seed": 1} | options):
        pass


def compare():
    policies, trials = ("myopic", "paper", "k-arm"), 4
    for policy in policies:
        _exhaust(policy=policy, slots=1)
    alone_s = sum(
        _call_s(_exhaust, policy=policy, seed=seed, slots=1000)
        for policy in policies
        for seed in range(trials)
    )
    work, peer = f"3 policies, {trials} trials of 1,000 slots", "the same slots through `Receiver`"
    with _scratch():
        brief_s = command_s("compare", "--trials", 2, "--slots", 10)
        run_s = command_s(*RUN, "--slots", 60)
        yield _row("3 policies, 2 trials of 10 slots", brief_s, "`run` of 60 slots", run_s)
        one_s = command_s("compare", "--trials", trials, "--jobs", 1)
        yield _row(f"{work}, `--jobs 1`", one_s, peer, alone_s)
        one_s, all_s = (
            _call_s(command_s, "compare", "--trials", 16, *jobs, clock=time.perf_counter)
            for jobs in (["--jobs", 1], [])
        )
        yield _row("16 such trials on every core, by the clock", all_s, "`--jobs 1`", one_s)


def views():
    for size, options in (
        ("Noiseless `paper`, N = 20, 20,000 slots", [*NOISELESS, "--slots", 20_000]),
        ("N = 4,096, 1,000 slots", ["--channels", 4096, "--slots", 1000]),
    ):
        command = [MABCSS, *RUN, *options]
        _process_s([*command, "--slots", 1])
        quiet_s = _process_s([*command, "-q"])
        for view in ("plain", "live"):
            yield _row(f"{size}, {view}", _process_s(command, view == "live"), "`-q`", quiet_s)


class _Likeliest:
    """What the agent below does, as a policy."""

    def __init__(self, problem):
        pass

    def plan(self, outlook):
        return np.argsort(-outlook.belief.astype(np.float32))[:12]


def _episode(environment):
    belief, over = environment.reset()[0], False
    while not over:
        action = np.zeros(len(belief), np.int8)
        action[np.argsort(-belief)[:12]] = 1
        belief, _, _, over, _ = environment.step(action)


def api():
    for size, slots, options, flags in (
        ("Noiseless `paper`, N = 20", 20_000, PAPER, NOISELESS),
        ("N = 4,096", 1500, {"channels": 4096}, ["--channels", 4096]),
    ):
        _exhaust(slots=1, **options)
        again_s = min(_call_s(_exhaust, slots=1, **options) for _ in range(5))
        one_s, all_s = (command_s(*RUN, "-q", *flags, "--slots", count) for count in (1, slots))
        ours_s = (_call_s(_exhaust, slots=slots, **options) - again_s) / slots
        yield _row(
            f"`Receiver`: {size}", ours_s, "the command", (all_s - one_s) / slots, "µs a slot"
        )
        work = "A second `Receiver` of that size, for one slot"
        yield _row(work, again_s, "the command", one_s, "ms")
    with _scratch():
        repeat(wide := Path("wide.csv"), survey_block(np.random.default_rng(1)), 15e6)
        for size, options in (
            ("N = 64", {}),
            ("N = 4,096", {"channels": 4096}),
            ("a survey of 2,460 bins", {"source": wide}),
        ):
            name = "receiver.environment:mabcss/Sensing-v0"
            with gymnasium.make(name, seed=1, **options) as environment:
                episode_s = np.median([_call_s(_episode, environment) for _ in range(5)])
            receivers = (
                Receiver(policy=_Likeliest, slots=200, bind="none", fast=True, seed=seed, **options)
                for seed in range(5)
            )
            slots_s = np.median([_call_s(list, receiver) for receiver in receivers])
            work = f"A Gymnasium episode with its reset, {size}"
            yield _row(work, episode_s, "its 200 slots in a `Receiver`", slots_s, "ms")


SECTIONS = {f.__name__: f for f in (listen, report, compare, views, api)}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        for cells in SECTIONS[name]():
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
