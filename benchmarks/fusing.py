"""What `mabcss fuse` costs, and the delay that it adds, with receivers played on loopback.

Each plays the emulator's decisions on 64 channels, 100 a second. An argument plays them that many
times slower, for a machine without a core to spare. Needs Linux, for /proc.
"""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import zmq
from msgspec.structs import replace

from receiver.bus.messages import TOPIC_FRAMES, decode, encode
from tests.support import MABCSS, free_endpoint, receive

SLOWDOWN = int(sys.argv[1]) if sys.argv[1:] else 1
SLOT_NS, SLOTS, SETTLING_SLOTS = 10**7 * SLOWDOWN, 1200 // SLOWDOWN, 200 // SLOWDOWN
# A machine that is busy with other work must not make the receivers count as missing.
PATIENT = ("--max-delay", "5s", "--max-skew", "5s")


def cpu_s(process):
    """Of all its threads."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def send(socket, message):
    socket.send_multipart([TOPIC_FRAMES[type(message)], encode(message)])


def start_fusing(stack, endpoints):
    command = [MABCSS, "fuse", *endpoints, "--bind", (bus := free_endpoint()), "-q", *PATIENT]
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    stack.callback(process.kill)
    return process, bus


def measure(run, decisions, receivers, levels, in_step):
    """The first level's share of a core, the delays from a slot's last input in ms, and the share
    of slots that had idle calls. With no levels, the delay is that of the bus alone."""
    with ExitStack() as stack:
        context = zmq.Context()
        stack.callback(context.destroy, 0)
        sockets = [context.socket(zmq.XPUB) for _ in range(receivers)]
        buses = [f"tcp://127.0.0.1:{s.bind_to_random_port('tcp://127.0.0.1')}" for s in sockets]
        processes = []
        for _ in range(levels):
            process, bus = start_fusing(stack, buses)
            processes, buses = [*processes, process], [bus]
        listener = context.socket(zmq.SUB)
        listener.subscribe(b"decision")
        listener.connect(buses[0])
        for socket in sockets:
            socket.recv()
        time.sleep(2)
        for number, socket in enumerate(sockets):
            send(socket, replace(run, run=f"r{number}"))
        sent_ns, fused, origin_ns = {}, [], time.time_ns()

        def listen_until(due_ns):
            while listener.poll(max(due_ns - time.time_ns(), 0) // 10**6):
                frame = listener.recv_multipart()[1]
                fused.append((time.time_ns(), frame))
            if (left_ns := due_ns - time.time_ns()) > 0:
                time.sleep(left_ns / 1e9)

        for slot in range(SLOTS):
            if slot == SETTLING_SLOTS:
                used_s = cpu_s(processes[0]) if levels else 0
            for number, socket in enumerate(sockets):
                start_ns = (
                    origin_ns + slot * SLOT_NS + (not in_step) * number * SLOT_NS // receivers
                )
                # A player that has fallen behind must not give up its turn for every message.
                if not number or time.time_ns() < start_ns + SLOT_NS:
                    listen_until(start_ns + SLOT_NS)
                decision = decisions[slot % len(decisions)]
                sent_ns[origin_ns + slot * SLOT_NS] = time.time_ns()
                send(socket, replace(decision, run=f"r{number}", time_ns=start_ns))
        listen_until(time.time_ns() + 10**9)
        used_s = cpu_s(processes[0]) - used_s if levels else 0
    settled = [(at_ns, decode(frame)) for at_ns, frame in fused[SETTLING_SLOTS:-1]]
    delays_ms = [(at - sent_ns[d.time_ns]) / 1e6 for at, d in settled if d.time_ns in sent_ns]
    useful = np.mean([bool(decision.idle) for _, decision in settled])
    return used_s / (SLOTS - SETTLING_SLOTS) * 100, delays_ms, useful


if __name__ == "__main__":
    decisions, receiver = receive(slots=600, branches=64, slot_time=SLOT_NS / 1e9)
    print("| Receivers | Slots | Levels | Of a core | Delay: p50, p99 | Slots with idle calls |")
    print("|--:|---|--:|--:|--:|--:|")
    for shape in ((1, 0, True), (3, 1, True), (3, 2, True), (50, 1, False)):
        share, delays_ms, useful = measure(receiver.run, decisions, *shape)
        median, worst = np.percentile(delays_ms or [np.nan], [50, 99])
        print(
            f"| {shape[0]} | {'in step' if shape[2] else 'staggered'} | {shape[1]} | {share:.0%} "
            f"| {median:.1f}, {worst:.1f} ms | {useful:.0%} |",
            flush=True,
        )
