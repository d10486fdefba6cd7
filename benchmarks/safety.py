"""The default receiver over a grid of worlds: its errors, its calibration, and K-arm selection.

    python -m benchmarks.safety --out FOLDER [--seeds 20] [--slots 4000] [--first-seed 0] [--jobs 1]

Each cell is written to FOLDER/safety.jsonl as it ends, and a second run carries on from there.
"""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from channel_emulator import IMPAIRMENTS
from channel_emulator.occupancy import Scene
from channel_emulator.world import World
from receiver import Receiver
from receiver.experiments.intervals import half_width
from receiver.experiments.output import COLOURS, new_figure, write_csv, write_figure

CHANNELS, MEMORY = 32, 0.5
SPARSE, CROWDED, JUMP_SLOT = 0.05, 0.9, 200
SLOTS, SCREENING_SLOTS, CLEAR_LEAD = 4000, 500, 1.05
IQ_SLOTS, IQ_RATE_HZ, IQ_CENTER_HZ = 400, 1e6, 100e6
WINDOWS = ("all", "first_ten", "first_ten_ok", "after_jump", "first_200")
# How rendered IQ is divided: these stand in a cell in place of K.
IQ_PATHS = ("channels", "band")
BINS = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1.001])
OCCUPANCIES = (0.02, 0.2, 0.5, 0.8, 0.95, "jump")


def grid():
    """Every occupancy, SNR and M, and every occupancy and impairment, with K taken in turn."""
    cells = []
    axes = (OCCUPANCIES, ("0:0", "0:60", "5:20", "60:60"), (16, 256, 4096))
    for places in itertools.product(*(range(len(axis)) for axis in axes)):
        values = [axis[place] for axis, place in zip(axes, places, strict=True)]
        cells.append((*values, (1, 2, 4, 8, 16)[sum(places) % 5], None))
    # The weakest signals, in observations that only just tell them from noise.
    cells += [(occupancy, "0:0", m, 8, None) for occupancy in (0.8, 0.95, "jump") for m in (32, 64)]
    for row, name in enumerate((*IMPAIRMENTS, "all")):
        for column, occupancy in enumerate((0.2, 0.8, "jump")):
            snr = ("0:20", "0:60")[(row + column) % 2]
            cells.append((occupancy, snr, (256, 64)[row % 2], (8, 4, 2)[(row + column) % 3], name))
        # Equal signals that fill the band are those most like a floor.
        cells += [(0.95, snr, 256, 8, name) for snr in ("10:10", "0:0")]
        cells.append((0.95, "0:20", 64, 2, name))
    for row, name in enumerate((None, *IMPAIRMENTS, "all")):
        for column, occupancy in enumerate((0.2, 0.95, "jump")):
            snr = ("0:20", "10:10", "0:0")[(row + column) % 3]
            cells += [(occupancy, snr, 256, path, name) for path in IQ_PATHS]
    return cells


def emulated(cell, chain, policy, slots, seed):
    """Each slot's decision, and its busy channels."""
    _, snr, snapshots, branches, impair = cell
    options = {"channels": CHANNELS, "branches": branches, "snapshots": snapshots, "snr": snr}
    options |= {"impair": impair, "policy": policy, "slots": slots, "seed": seed}
    return ((d, d.truth) for d in Receiver(fast=True, bind="none", **options, **chain))


def rendered(cell, chain, slots, seed):
    """The same from a recording of the world. A plan leaves out the channel on both edges."""
    _, snr, snapshots, path, impair = cell
    impairments = IMPAIRMENTS if impair == "all" else (impair,) * bool(impair)
    scene = Scene(
        CHANNELS, snr_db=tuple(map(float, snr.split(":"))), impairments=impairments, **chain
    )
    world, truths = World(scene, True, 1.0, np.random.default_rng(seed)), []
    width_hz, first = IQ_RATE_HZ / CHANNELS, int(path == "band")
    low_hz, high_hz = (IQ_CENTER_HZ + side * (IQ_RATE_HZ - width_hz) / 2 for side in (-1, 1))
    options = {"band": f"{low_hz}:{high_hz}:{width_hz}"} if first else {"channels": CHANNELS}
    with tempfile.NamedTemporaryFile(suffix=".cf32", prefix="world") as file:
        for _ in range(slots):
            world.advance()
            file.write(world.iq(snapshots).tobytes())
            truths.append((world.truth - first).tolist())
        file.flush()
        options |= {"source": file.name, "rate": IQ_RATE_HZ, "center": IQ_CENTER_HZ}
        return list(zip(Receiver(snapshots=snapshots, bind="none", **options), truths, strict=True))


def play(cell, policy, slots, seed):
    """Second-half throughput; wrong, idle and busy counts by window; the calibration's sums."""
    jump = (JUMP_SLOT, CROWDED) if cell[0] == "jump" else None
    p10 = (1 - (SPARSE if jump else cell[0])) * (1 - MEMORY)
    chain = {"p00": p10 + MEMORY, "p10": p10, "jump": jump}
    counts, claims, outcomes, first_ok = [], [], [], slots
    for decision, busy_channels in (
        rendered(cell, chain, slots, seed)
        if cell[3] in IQ_PATHS
        else emulated(cell, chain, policy, slots, seed)
    ):
        truth = set(busy_channels)
        busy = [channel in truth for channel in decision.sensed]
        counts.append((len(truth.intersection(decision.idle)), len(decision.idle), sum(busy)))
        if decision.status == "ok":
            first_ok = min(first_ok, decision.slot)
            claims += decision.p_busy
            outcomes += busy
    counts = np.array(counts)
    after_jump = counts[JUMP_SLOT : JUMP_SLOT + 10 * bool(jump)]
    parts = counts, counts[:10], counts[first_ok:][:10], after_jump, counts[:200]
    windows = [part.sum(axis=0) for part in parts]
    calibration = [
        np.histogram(claims, BINS, weights=w)[0] for w in (None, claims, np.array(outcomes, float))
    ]
    return float(np.mean(counts[slots // 2 :] @ [-1, 1, 0])), windows, calibration


def measure(cell, seeds, longest):
    """A cell that clearly beats K-arm selection in short runs stops there, unless it is crowded.

    Rendered IQ is detected directly, so no policy is compared on it.
    """
    screened = cell[0] not in ("jump", 0.95) and longest > SCREENING_SLOTS
    lengths = (SCREENING_SLOTS, longest) if screened else (longest,)
    for slots in (IQ_SLOTS,) if cell[3] in IQ_PATHS else lengths:
        runs = [play(cell, "myopic", slots, seed) for seed in seeds]
        ours = k_arm = np.array([run[0] for run in runs])
        if cell[3] not in IQ_PATHS:
            k_arm = np.array([play(cell, "k-arm", slots, seed)[0] for seed in seeds])
        lead = ours - CLEAR_LEAD * k_arm
        if lead.mean() > half_width(lead):
            break
    return {
        "cell": cell,
        "slots": slots,
        "myopic": ours.mean(),
        "k_arm": k_arm.mean(),
        "difference_ci95": float(half_width(ours - k_arm)),
        "windows": np.sum([run[1] for run in runs], axis=0).tolist(),
        "calibration": np.sum([run[2] for run in runs], axis=0).tolist(),
    }


def report(results, folder):
    rows = []
    for result in results:
        row = dict(zip(("occupancy", "snr", "M", "K", "impair"), result["cell"], strict=True))
        row |= {name: result[name] for name in ("slots", "myopic", "k_arm", "difference_ci95")}
        for window, counts in zip(WINDOWS, result["windows"], strict=True):
            row |= {
                f"{window}_{n}": c for n, c in zip(("wrong", "idle", "busy"), counts, strict=True)
            }
        rows.append(row)
    write_csv(folder / "safety.csv", rows)

    print("| Slots scored | Idle calls | Wrong | Busy called idle | Cells over a limit |")
    print("|---|--:|--:|--:|--:|")
    over = []
    for number, window in enumerate(WINDOWS):
        wrong, idle, busy = np.array([result["windows"][number] for result in results]).T
        failing = np.flatnonzero((wrong > 0.01 * idle) | (wrong > 0.05 * busy))
        over += [(results[i]["cell"], window, results[i]["windows"][number]) for i in failing]
        shares = " | ".join(f"{wrong.sum() / max(whole.sum(), 1):.3%}" for whole in (idle, busy))
        print(f"| {window} | {idle.sum():,} | {shares} | {len(failing)} of {len(results)} |")
    for cell, window, counts in over:
        print("Over a limit:", cell, window, "wrong, idle, busy:", counts)
    for result in results:
        if result["myopic"] < 0.95 * result["k_arm"]:
            figures = f"{result['myopic']:.4f} against {result['k_arm']:.4f}"
            print("Below K-arm:", result["cell"], figures, f"± {result['difference_ci95']:.4f}")

    figure, (panel,) = new_figure()
    panel.plot([1e-5, 1], [1e-5, 1], color="grey", linewidth=1)
    for colour, snr in zip(COLOURS, sorted({r["cell"][1] for r in results}), strict=False):
        count, claimed, busy = np.sum(
            [r["calibration"] for r in results if r["cell"][1] == snr], axis=0
        )
        seen = count >= 100
        # Half an event stands in for none, which a log scale cannot show.
        share = np.maximum(busy, 0.5)[seen] / count[seen]
        panel.plot(claimed[seen] / count[seen], share, "o-", color=colour, label=f"{snr} dB")
    panel.set(xscale="log", yscale="log", xlabel="p_busy", ylabel="Share that were busy")
    panel.set(
        title="Below the diagonal, p_busy errs on the safe side", xlim=(1e-5, 1.2), ylim=(1e-7, 1.5)
    )
    panel.legend(title="SNR")
    write_figure(folder / "reliability.png", figure)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--slots", type=int, default=SLOTS)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with (arguments.out / "safety.jsonl").open("a+") as file:
        file.seek(0)
        results = [json.loads(line) for line in file]
        done = {tuple(result["cell"]) for result in results}
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
        tasks = [
            delayed(measure)(cell, seeds, arguments.slots) for cell in grid() if cell not in done
        ]
        for result in Parallel(arguments.jobs, return_as="generator_unordered")(tasks):
            results.append(result)
            print(json.dumps(result), file=file, flush=True)
    report(results, arguments.out)


if __name__ == "__main__":
    main()
