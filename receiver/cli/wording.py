"""Messages as lines of text for people."""

from collections.abc import Sequence

from quantiphy import Quantity

from receiver.advice import advice
from receiver.bus.messages import Decision, Gap, GrantRecord, Health, ReceiverHealth, Run, Summary


def quantity(value: float, unit: str) -> str:
    return Quantity(value, unit).render(prec=7)


def run_lines(run: Run) -> list[str]:
    sensing = (
        "detected directly" if run.branches == run.channels else f"through {run.branches} branches"
    )
    width = quantity(run.rate_hz / run.channels, "Hz")
    place = f"of {width} around {quantity(run.center_hz, 'Hz')}"
    if run.settings.get("band") or (run.inputs and run.axis == "radio"):
        place = "from " + " to ".join(quantity(run.frequencies_hz[i], "Hz") for i in (0, -1))
    elif run.axis == "offset" and not run.emulated:
        place = f"of {width} about an unknown centre"
    elif run.axis == "channels":
        place = "without frequencies"
    if run.window:
        sensing = f"hopping with up to {run.window} in view"
    slots = "untimed slots" if run.clock == "slots" else f"slots of {quantity(run.slot_s, 's')}"
    lines = [
        f"{run.title}: {run.channels} channels {place}, {sensing}",
        f"policy {run.settings['policy']}, {slots}, "
        f"seed {run.settings['seed']}, bus {run.endpoint or 'off'}",
    ]
    if run.inputs:
        lines = [
            f"fusing {', '.join(run.inputs)}",
            f"{run.channels} channels {place}, {slots}, "
            f"{run.settings.get('missing')} may be missing, bus {run.endpoint or 'off'}",
        ]
    if run.dashboard:
        lines.append(dashboard_line(run.dashboard))
    if run.metrics:
        lines.append(f"metrics at {run.metrics}")
    if run.gnuradio:
        lines.append(f"GNU Radio messages at {run.gnuradio}")
    if run.settings.get("wait"):
        lines.append("the first slot waits for a subscriber")
    return [_printable(line) for line in lines]


def _printable(line: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in line)


def dashboard_line(url: str) -> str:
    return _printable(f"dashboard at {url}")


def _channels(channels: Sequence[int]) -> str:
    return ",".join(map(str, channels)) or "-"


def decision_line(decision: Decision) -> str:
    return (
        f"slot {decision.slot} {decision.offset_s:.6f}s {decision.status} "
        f"idle {_channels(decision.idle)} busy {_channels(decision.busy)}"
        + (f" granted {_channels(decision.granted)}" if decision.granted else "")
    )


def grants_line(grants: GrantRecord) -> str:
    span, promised = quantity(grants.grant_s, "s"), f"{100 * grants.promised_rate:g}%"
    if grants.seen_rate is None and not grants.per_slot:
        line = f"none of {span} at a risk of {promised}"
        if grants.least_risk is None:
            return line
        return f"{line}; the least risk on offer is {grants.least_risk:.2%}"
    line = f"{grants.per_slot:.2f} a slot, of {span}; collisions promised at most {promised}"
    if grants.seen_rate is not None:
        line += f", seen {grants.seen_rate:.2%}"
    return line + (f"; risks raised {grants.tightening:g} times" if grants.tightening > 1 else "")


def receiver_line(receiver: ReceiverHealth) -> str:
    missed = f"missing from {receiver.missed_slots:,} slots"
    return _printable(f"{receiver.name} {receiver.state}, {missed}")


def health_line(health: Health) -> str:
    return (
        f"latency {health.latency_ms:.2f} ms (worst {health.max_latency_ms:.2f}), "
        f"{health.late_slots:,} late slots, {health.lost_samples:,} lost samples"
        + ("" if health.device in ("none", "streaming") else f", radio {_printable(health.device)}")
        + "".join(f"; {receiver_line(r)}" for r in health.receivers or () if r.state != "ok")
        + "".join(
            _printable(f"; {output} dropped {count:,}")
            for output, count in (health.dropped or {}).items()
            if count
        )
        + (f"; grants: {grants_line(health.grants)}" if health.grants else "")
    )


def gap_line(gap: Gap) -> str:
    if gap.open_ended:
        return f"gap: any slots from {gap.first_slot} on were not received"
    return f"gap: slots {gap.first_slot} to {gap.last_slot} were not received"


def summary_lines(summary: Summary) -> list[str]:
    statuses = ", ".join(f"{count:,} {status}" for status, count in summary.statuses.items())
    lines = [
        f"Summary: {summary.slots:,} slots in {summary.elapsed_s:.2f} s ({summary.ended})",
        f"  calls a slot   {summary.idle_per_slot:.2f} idle, {summary.busy_per_slot:.2f} busy",
    ]
    if score := summary.score:
        lines += [
            f"  throughput     {score.throughput:.2f} truly idle channels a slot",
            f"  false idles    {score.false_idle_rate:.3%} of idle calls, "
            f"{score.miss_rate:.3%} of sensed busy channels",
            f"  next slot      {score.collision_rate:.1%} of idle calls were busy by then",
        ]
    if summary.grants:
        lines.append(f"  grants         {grants_line(summary.grants)}")
        if score and summary.grants.per_slot:
            lines.append(f"  in truth       {score.grant_collision_rate:.2%} of grants collided")
    lines += [
        f"  slots          {statuses or 'none'}",
        f"  health         {summary.late_slots:,} late slots, "
        f"{summary.lost_samples:,} lost samples",
    ]
    lines += [f"  receiver       {receiver_line(each)}" for each in summary.receivers or ()]
    if summary.longest_gap_s is not None:
        lines.append(
            f"  longest gap    {summary.longest_gap_s:.3f} s between visits to a channel "
            f"({summary.longest_gap_slots:,} slots)"
        )
    if summary.unread_samples:
        lines.append(f"  not used       the file's last {summary.unread_samples:,} samples")
    # Only emulated signals have a score.
    return lines + [
        f"  advice         {line}" for line in advice(summary.statuses, bool(summary.score))
    ]
