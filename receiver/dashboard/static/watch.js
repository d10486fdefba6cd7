// What the dashboard remembers of one run.

const LIVE_ROWS = 300;
const POINTS = 100;

class Watch {
  // `kind` is "survey", "recording" or "stream".
  constructor(run, kind) {
    const channels = run.frequencies_hz.length;
    Object.assign(this, { run, kind, decision: null, health: null, summary: null, skipped: 0 });
    this.axis = new Axis(run.axis === "channels" ? null : run.frequencies_hz, channels, run.rate_hz);
    this.unit = kind === "survey" || run.emulated || run.inputs || run.settings.level_offset != null ? "dB" : "dBFS";
    // A recording is shown by its offsets, whatever its date.
    const clock = kind === "recording" ? new Clock("offset", run.slot_s, 0) : new Clock(run.clock ?? "offset", run.slot_s);
    this.timeline = new Slots(clock, kind === "survey", channels);
    this.newestOnTop = true;
    // Slots under 10 ms share a row of pixels, so that the picture scrolls slowly enough to be read.
    const slots = Math.min(LIVE_ROWS * Math.max(1, 0.01 / run.slot_s), run.slots || Infinity, this.timeline.mostSingle);
    this.liveLength = slots * run.slot_s;
    // For each channel, from the last slot that sensed it: that slot's row, and its noise floor.
    // And from the last that called it: idle or busy.
    [this.lastRows, this.noise, this.lastCalls] = [0, 1, 2].map(() => Array(channels).fill(null));
    this.kArm = new KArm(channels, run.branches);
    // Each point is [slots, idle channels found, those that K-arm selection found, its start].
    this.throughput = [];
    this.latency = [];
  }

  take(message) {
    if (message.type === "decision") this.decide(message);
    if (message.type === "summary") this.summary = message;
    if (message.type === "health") {
      const lost = message.lost_samples - (this.health ?? message).lost_samples;
      this.latency = [...this.latency, [message.latency_ms, message.max_latency_ms, lost]].slice(-POINTS);
      this.health = message;
    }
  }

  decide(decision) {
    const missed = this.decision ? decision.slot - this.decision.slot - 1 : decision.slot;
    const { timeline } = this;
    const row = rowOf(decision, timeline.clock.dated ? decision.time_ns / 1e9 : decision.offset_s);
    timeline.add(row, Math.max(this.liveLength / 4, timeline.span.high / 12));
    decision.sensed.forEach((channel, index) => {
      this.lastRows[channel] = row;
      if (row.shades[channel] !== UNKNOWN) this.lastCalls[channel] = row.shades[channel];
      this.noise[channel] = decision.noise_db[index];
    });
    this.score(decision, !missed);
    this.skipped += missed;
    this.decision = decision;
  }

  // Each channel as it was last sensed. This stays as it is while the run goes on.
  get moment() {
    const [{ decision }, latest] = [this, this.timeline.rows.at(-1)];
    const risks = new Map(decision.granted?.map((channel, index) => [channel, decision.p_collision[index]]));
    const channels = this.lastRows.map((row, channel) => ({
      belief: decision.belief[channel], noise: this.noise[channel], risk: risks.get(channel),
      fresh: row === latest, ageS: row && latest.startS - row.startS, shade: row?.shades[channel] ?? UNSENSED,
      power: row && row.levels[channel] !== NO_LEVEL ? row.levels[channel] / 10 : null,
    }));
    return { startS: latest.startS, channels };
  }

  score({ idle, truth, offset_s }, followsOn) {
    const busy = new Set(truth);
    const rival = truth ? this.kArm.play(truth, followsOn) : 0;
    // After slots that the page skipped, K-arm selection would play on stale beliefs.
    if (!followsOn && this.throughput.length) return;
    const slotsAPoint = Math.max(1, Math.round(0.25 / this.run.slot_s));
    if (!(this.throughput.at(-1)?.[0] < slotsAPoint)) {
      this.throughput = [...this.throughput.slice(1 - POINTS), [0, 0, 0, offset_s]];
    }
    const point = this.throughput.at(-1);
    point[0] += 1;
    point[1] += idle.filter((channel) => !busy.has(channel)).length;
    point[2] += rival;
  }

  // Ours and K-arm selection's, a slot, over the points kept.
  get meanThroughput() {
    const sum = (part) => this.throughput.reduce((total, point) => total + point[part], 0);
    return [sum(1) / sum(0), sum(2) / sum(0)];
  }
}
