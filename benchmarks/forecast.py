"""The forecast and its grants, through the installed command.

    python -m benchmarks.forecast [SECTION...]

The sections are learners, schedules, promise, sensing, reliability and cost.
"""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from policy import hopping, policies
from policy.belief import CERTAIN
from policy.forecast.forecaster import Forecaster
from policy.forecast.grants import Grants
from policy.learning import LearnedBelief
from receiver.bus.messages import Decision, Run, decode
from receiver.experiments.output import new_figure, write_figure
from tests.forecast_support import (
    SURVEYS,
    cells,
    chain_beliefs,
    grant_shares,
    log_loss_bits,
    spoiled,
    trace_of,
    world_of,
)
from tests.support import MABCSS, RECORDINGS, ROOT

SEEDS, SLOTS, KINDS = (7001, 7002, 7003), 6000, ("beacons", "tdma", "hopper")
WIFI = "--source", SURVEYS / "waca_wifi_32.csv.gz", "--idle-value", 0
TESTBED = "--source", SURVEYS / "real_data_trace.csv", "--idle-value", 1
MEYER = "--source", SURVEYS / "meyer-heavy.txt.gz"
EMBERS = "--source", SURVEYS / "rf0XX_2019-10-10-0230.rtl_power.csv.gz"
ALL_SEEN = "--channels", 32, "--branches", 32
LAGS, BLOCKS = 32, 20
# What each file does not state itself.
OPTIONS = {
    "waca_wifi_32.csv.gz": "--idle-value 0",
    "real_data_trace.csv": "--idle-value 1",
    "f007th.cu8": "--rate 250k",
    "f2585_s19.2_bw20_0.08s_hackrf_home.bin": "--format cs8 --rate 19.2M",
    "f1815.3_s19.2_bw20_0.08s_hackrf-1.bin": "--format cs8 --rate 19.2M",
    "nfm_capture.iq": "--format cu8 --rate 280k",
    "mavic_air_2.bin": "--format cf32 --rate 50M",
    "rtlamr_sample.bin": "--format cu8 --rate 2359296",
}


class ChainMyopic(policies.Myopic):
    def __init__(self, problem):
        super().__init__(problem)
        self.tracker = LearnedBelief(problem.channels)


class ChainWatch(hopping.Watch):
    def __init__(self, problem):
        super().__init__(problem)
        self.tracker = LearnedBelief(problem.channels)
        self.tracker.ahead = lambda slots: self.tracker.belief.copy()


def run(*options):
    """The decisions, and the `run` message."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "run.jsonl")
        command = MABCSS, "run", "--fast", "--quiet", "--bind", "none", "--log", log
        seed = () if "--seed" in options else ("--seed", SEEDS[0])
        command = list(map(str, (*command, *seed, *options)))
        subprocess.run(command, check=True, capture_output=True, cwd=ROOT)
        with log.open("rb") as lines:
            messages = list(map(decode, lines))
    assert isinstance(messages[0], Run)
    return [message for message in messages if isinstance(message, Decision)], messages[0]


def busy_of(decisions):
    return cells(decisions, "busy" if decisions[0].truth is None else "truth")


def row(*values):
    print("| " + " | ".join(map(str, values)) + " |", flush=True)


def tree_beliefs(busy):
    """Gradient-boosted trees on the last slots, the run's length and the channel."""
    # Imported late, since every run of the policies above loads this module.
    from sklearn.ensemble import HistGradientBoostingClassifier

    slots, channels = busy.shape
    changed = np.where(busy != np.roll(busy, 1, axis=0), np.arange(slots)[:, None], 0)
    columns = [np.roll(busy, lag, axis=0) for lag in range(LAGS)]
    columns += [np.arange(slots)[:, None] - np.maximum.accumulate(changed)]
    columns += [np.broadcast_to(np.arange(channels), busy.shape)]
    features, half = np.stack(columns, axis=-1).astype(np.float32), slots // 2
    trees = HistGradientBoostingClassifier(
        max_iter=300, early_stopping=True, categorical_features=[LAGS + 1], random_state=0
    )
    trees.fit(features[LAGS:half].reshape(-1, LAGS + 2), busy[LAGS + 1 : half + 1].ravel())
    return trees.predict_proba(features.reshape(-1, LAGS + 2))[:, 0].reshape(busy.shape)


def learners():
    row("Trace", "Predictor", "Log loss, bits", "Idle time granted", "Collisions", "Best channel")
    traces = {"Wi-Fi": WIFI, "802.15.4 testbed": TESTBED, "Meyer library": MEYER}
    for kind in ("markov", *KINDS):
        traces[kind] = "--traffic", kind, *ALL_SEEN, "--slots", SLOTS
    for name, options in traces.items():
        decisions, _ = run(*options)
        busy, ours = busy_of(decisions), np.array([d.belief for d in decisions])
        half = len(busy) // 2
        beliefs = {"chain": chain_beliefs(busy), "trees": tree_beliefs(busy), "forecast": ours}
        for predictor, belief in beliefs.items():
            granted = cells(decisions, "granted") if belief is ours else ~busy & (belief >= 0.99)
            share, collided = grant_shares(granted, busy)
            best = np.take_along_axis(busy[half + 1 :], belief[half:-1].argmax(1)[:, None], 1)
            figures = (f"{value:.2%}" for value in (share, collided, best.mean()))
            row(name, predictor, f"{log_loss_bits(belief, busy):.4f}", *figures)
    for limit in (0.02, 0.05):
        decisions, _ = run(*WIFI, "--max-collision", limit)
        shares = grant_shares(cells(decisions, "granted"), busy_of(decisions))
        row("Wi-Fi", f"forecast at {limit:.0%}", "", *(f"{share:.2%}" for share in shares), "")


def rendered(kind, seed, path):
    world = world_of(kind, seed)
    with path.open("wb") as file:
        for _ in range(SLOTS):
            world.advance()
            world.iq(128).tofile(file)
    return "--source", path, "--rate", 204_800, "--channels", 16, "--snapshots", 128


def schedules():
    row("Traffic", "Span", "Free spans granted, least", "Collisions, most")

    def report(name, span, runs):
        shares = np.array([grant_shares(cells(d, "granted"), busy, span) for d, busy in runs])
        row(name, span, f"{shares[:, 0].min():.1%}", f"{shares[:, 1].max():.3%}")

    for kind, span in itertools.product(KINDS, (1, 5)):
        options = "--traffic", kind, *ALL_SEEN, "--slots", SLOTS, "--grant-time", f"{10 * span}ms"
        runs = [run(*options, "--seed", seed)[0] for seed in SEEDS]
        report(kind, span, [(decisions, busy_of(decisions)) for decisions in runs])
        with tempfile.TemporaryDirectory() as folder:
            source = rendered(kind, SEEDS[0], Path(folder, "scene.cf32"))
            decisions, _ = run(*source, *options[-2:])
        report(f"{kind}, as IQ", span, [(decisions, trace_of(kind, SEEDS[0], SLOTS))])
    row("Rescheduled", "Span", "Collisions among the next 500 slots' cells", "Among their grants")
    for kind, span in itertools.product(KINDS, (1, 10)):
        options = "--traffic", kind, *ALL_SEEN, "--grant-time", f"{10 * span}ms"
        decisions, _ = run(*options, "--reschedule", 3000, "--slots", 3500 + span)
        granted = cells(decisions, "granted")[3000:3500]
        collided = granted & spoiled(busy_of(decisions), span)[3000:]
        row(kind, span, f"{collided.mean():.2%}", f"{collided.sum() / max(granted.sum(), 1):.2%}")


def audited(options, full, span, limit):
    """Grants in the second half, their collisions, and the standard errors over 1.25 `limit`.

    `full` are the decisions with every channel observed. Bursts spoil grants in clusters, so the
    error is that of blocks of time.
    """
    grant_time = f"{(span - 0.5) * full[0].duration_s:.9f}"
    decisions, _ = run(*options, "--grant-time", grant_time, "--max-collision", limit)
    slots = np.array([d.slot for d in decisions])
    if "--retune" in options:
        slots = np.searchsorted([d.offset_s for d in full], [d.offset_s - 1e-4 for d in decisions])
    scored = (slots >= len(full) // 2) & (slots < len(full) - span)
    granted = cells(decisions, "granted")[scored]
    collided = granted & spoiled(busy_of(full), span)[slots[scored]]
    excess = (collided - 1.25 * limit * granted).sum(axis=1)
    blocks = np.array([block.sum() for block in np.array_split(excess, BLOCKS)])
    error = max(blocks.std(ddof=1) * BLOCKS**0.5, (1.25 * limit * granted.sum()) ** 0.5, 1e-9)
    return int(granted.sum()), int(collided.sum()), round(blocks.sum() / error, 1)


def promise():
    row("File", "Sensing", "Slots", "Span, limit: collisions of grants (standard errors over)")
    others = (".csv", ".json", ".sigmf-meta")
    recordings = [path for path in RECORDINGS.iterdir() if path.suffix not in others]
    for path in sorted(SURVEYS.iterdir()) + sorted(recordings):
        options = "--source", path, *OPTIONS.get(path.name, "").split()
        if path in recordings:
            # Slots short enough for a recording of under a second to earn any grant.
            options += "--channels", 16, "--snapshots", 64
        full, described = run(*options)
        modes = {"all": (), "4 branches": ("--branches", 4)}
        if path not in recordings:
            hop = f"{0.99 * described.slot_s:.9f}"
            modes["hopping"] = "--window", max(described.channels // 4, 1), "--retune", hop
        for mode, more in modes.items():
            if more and (described.channels < 4 or len(full) < 20):
                continue
            if path in recordings and more:
                # Mixing answers only for signals of at least 0 dB.
                full, _ = run(*options, "--min-snr", 0)
            # No grant comes before 1 / limit spans have been observed.
            cases = [(s, p) for s in (1, 10) for p in (0.01, 0.05) if len(full) > s / p - s]
            found = {case: audited(options + more, full, *case) for case in cases}
            texts = (f"{s}, {p:.0%}: {c} of {g} ({z})" for (s, p), (g, c, z) in found.items())
            row(path.name, mode, len(full), "; ".join(texts))


def sensing():
    row("Measure", "Chain", "Forecast")

    def throughput(*options):
        decisions, _ = run(*WIFI, "--branches", 4, *options)
        return (cells(decisions, "idle") & ~busy_of(decisions))[5000:].sum(axis=1).mean()

    def caught(busy, *options):
        decisions, _ = run(*options)
        called = np.zeros_like(busy)
        for decision in decisions:
            if (slot := round(decision.offset_s / decision.duration_s)) < len(busy):
                called[slot, decision.busy] = True
        onsets, half = busy & ~np.roll(busy, 1, axis=0), len(busy) // 2
        bursts = onsets.cumsum(axis=0) * busy.shape[1] + np.arange(busy.shape[1])
        return len(np.unique(bursts[half:][(called & busy)[half:]])) / onsets[half:].sum()

    both = "benchmarks.forecast:ChainMyopic", "myopic"
    means = (np.mean([throughput("--policy", p, "--seed", s) for s in SEEDS]) for p in both)
    row("Wi-Fi throughput", *(f"{mean:.2f}" for mean in means))
    world = "--traffic", "beacons", "--slots", 10_000
    for sensing in (("--branches", 8), ("--window", 8), ("--window", 8, "--retune", "20ms")):
        shares = []
        for seed in SEEDS:
            busy = busy_of(run(*world, "--seed", seed, "--branches", 64)[0])
            both = "benchmarks.forecast:ChainWatch", "watch"
            shares.append(
                [caught(busy, *world, *sensing, "--seed", seed, "--policy", p) for p in both]
            )
        row(f"Bursts caught, {sensing}", *(f"{share:.1%}" for share in np.mean(shares, axis=0)))


def reliability():
    edges = np.array([0, 0.05, 0.2, 0.4, 0.6, 0.7, 0.85, 0.95, 0.99, 1.01])
    second = "--source", SURVEYS / "S06XX_2019-10-10-0230.csv.gz"
    figure, panels = new_figure(1, 2)
    for name, options, branches in (
        ("Wi-Fi", WIFI, 4),
        ("802.15.4 testbed", TESTBED, 4),
        ("EMBERS", EMBERS, 8),
        ("EMBERS, second antenna", second, 8),
    ):
        for panel, more in zip(panels, ((), ("--branches", branches)), strict=True):
            decisions, _ = run(*options, *more)
            half = len(decisions) // 2
            belief = np.array([d.belief for d in decisions])[half:-1].ravel()
            idle, bins = ~busy_of(decisions)[half + 1 :].ravel(), np.digitize(belief, edges)
            filled = [b for b in np.unique(bins) if (bins == b).sum() >= 500]
            points = np.array([(belief[bins == b].mean(), idle[bins == b].mean()) for b in filled])
            panel.plot(*points.T, "o-", markersize=4, label=name + f", K = {branches}" * bool(more))
            row(name, more, json.dumps(points.round(3).tolist()))
    for panel, title in zip(panels, ("Every channel observed", "Through K branches"), strict=True):
        panel.plot([0, 1], [0, 1], "k:", linewidth=1)
        panel.set(title=title, xlabel="belief", ylabel="Share idle in the next slot")
        panel.legend()
    write_figure(ROOT / "docs" / "figures" / "belief.png", figure)


def cost():
    row("Channels", "Traffic", "Span", "µs a channel a slot, beyond the chains", "The chains")
    for channels, kind, span in itertools.product(
        (64, 4096), ("markov", "beacons", "none"), (1, 10)
    ):
        quiet = {"p00": 1.0, "p10": 1.0} if kind == "none" else {}
        busy = trace_of(kind.replace("none", "markov"), SEEDS[0], 1500, channels, **quiet)
        everything, chains = np.arange(channels), LearnedBelief(channels)
        grants, spent_s = Grants(Forecaster(channels, 0.01), span, 0.01), np.zeros(2)
        slots = [(np.where(now, CERTAIN, -CERTAIN), np.flatnonzero(~now)) for now in busy]
        for part in (slots[:1000], slots[1000:]):
            started_s = time.process_time()
            for log_ratio, idle in part:
                grants.forecaster.update(everything, log_ratio)
                grants.grant(idle)
            between_s = time.process_time()
            for log_ratio, _ in part:
                chains.update(everything, log_ratio)
            spent_s = np.diff([started_s, between_s, time.process_time()])
        both_us, chains_us = spent_s / 500 / channels * 1e6
        row(channels, kind, span, f"{both_us - chains_us:.2f}", f"{chains_us:.2f}")


SECTIONS = {f.__name__: f for f in (learners, schedules, promise, sensing, reliability, cost)}

if __name__ == "__main__":
    for section in sys.argv[1:] or (SECTIONS if SURVEYS.is_dir() else ("schedules", "cost")):
        SECTIONS[section]()
