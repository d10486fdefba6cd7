// K-arm selection, played on the truth: each slot it senses, without error, the K channels that
// are likeliest to be idle. It is told each channel's chain, as counted from the truth so far.
class KArm {
  constructor(channels, branches) {
    this.branches = branches;
    this.belief = new Float64Array(channels).fill(0.5);
    this.order = Array.from(this.belief.keys());
    // For each channel: slots that were idle, idle and stayed so, busy, and busy and freed.
    this.counts = this.order.map(() => [0, 0, 0, 0]);
    this.all = [2, 1, 2, 1];
    this.before = null;
  }

  // Returns how many idle channels it finds.
  play(truth, followsOn) {
    const { belief, all } = this;
    const idle = new Uint8Array(belief.length).fill(1);
    for (const channel of truth) idle[channel] = 0;
    if (this.branches < belief.length) this.order.sort((a, b) => belief[b] - belief[a]);
    let found = 0;
    for (const channel of this.order.slice(0, this.branches)) found += belief[channel] = idle[channel];
    this.counts.forEach((own, channel) => {
      if (followsOn && this.before) {
        const from = this.before[channel] ? 0 : 2;
        for (const counts of [own, all]) {
          counts[from] += 1;
          counts[from + 1] += idle[channel];
        }
      }
      // Until a channel has a history of its own, it is taken to be like the rest.
      const p00 = (own[1] + (20 * all[1]) / all[0]) / (own[0] + 20);
      const p10 = (own[3] + (20 * all[3]) / all[2]) / (own[2] + 20);
      belief[channel] = p10 + belief[channel] * (p00 - p10);
    });
    this.before = idle;
    return found;
  }
}
