// What the dashboard remembers of one run.

const ROWS = 150;
const POINTS = 100;

class Watch {
  constructor(run) {
    const channels = run.frequencies_hz.length;
    this.run = run;
    this.axis = new Axis(run.axis === "channels" ? null : run.frequencies_hz, channels, run.rate_hz);
    // Rows of at least 10 ms scroll slowly enough to be read.
    this.slotsARow = Math.max(1, Math.round(0.01 / run.slot_s));
    this.places = Math.min(ROWS, Math.ceil((run.slots || Infinity) / this.slotsARow));
    [this.rows, this.rowOffsets] = [[], []];
    this.rowCalls = [0, 1, 2].map(() => new Uint32Array(channels));
    this.rowNumber = -1;
    [this.power, this.noise, this.call] = [0, 1, 2].map(() => Array(channels).fill(null));
    this.kArm = new KArm(channels, run.branches);
    // Each point is [slots, idle channels found, those that K-arm selection found, its start].
    this.throughput = [];
    this.latency = [];
    this.decision = this.health = this.summary = null;
    this.skipped = 0;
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
    const missed = this.decision ? decision.slot - this.decision.slot - 1 : 0;
    this.skipped += missed;
    this.decision = decision;
    decision.sensed.forEach((channel, index) => {
      this.call[channel] = 0;
      this.power[channel] = decision.power_db[index] ?? this.power[channel];
      this.noise[channel] = decision.noise_db[index] ?? this.noise[channel];
    });
    for (const channel of decision.idle) this.call[channel] = 1;
    for (const channel of decision.busy) this.call[channel] = 2;
    this.addToRow(decision);
    this.score(decision, !missed);
  }

  addToRow(decision) {
    const number = Math.floor(decision.slot / this.slotsARow);
    if (number !== this.rowNumber) {
      this.rowNumber = number;
      this.rows = [new Uint8Array(this.call.length), ...this.rows.slice(0, ROWS - 1)];
      this.rowOffsets = [decision.offset_s, ...this.rowOffsets.slice(0, ROWS - 1)];
      for (const calls of this.rowCalls) calls.fill(0);
    }
    const [unknown, idle, busy] = this.rowCalls;
    for (const channel of decision.sensed) {
      this.rowCalls[this.call[channel]][channel] += 1;
      this.rows[0][channel] = shadeOf(unknown[channel], idle[channel], busy[channel]);
    }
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

  // Only channels that this slot called idle: a belief alone is no evidence.
  best(most) {
    const { idle, belief } = this.decision;
    return idle.toSorted((a, b) => belief[b] - belief[a]).slice(0, most);
  }
}
