// A whole run in bounded memory: the latest slots one to a row, and earlier ones merged.

const [UNSENSED, IDLE, UNKNOWN, BUSY] = [0, 1, 2, 255];

function rowOf(decision, startS) {
  const channels = decision.belief.length;
  const [shades, grants] = [new Uint8Array(channels), new Uint8Array(channels)];
  const levels = new Int16Array(channels).fill(NO_LEVEL);
  decision.sensed.forEach((channel, index) => {
    const power = decision.power_db[index];
    shades[channel] = UNKNOWN;
    if (power !== null) levels[channel] = Math.round(10 * clamp(power, -1000, 1000));
  });
  for (const channel of decision.idle) shades[channel] = IDLE;
  for (const channel of decision.busy) shades[channel] = BUSY;
  for (const channel of decision.granted ?? []) grants[channel] = 255;
  return { startS, slots: 1, statuses: { [decision.status]: 1 }, shades, levels, grants };
}

// Adds a row to `tally`, which holds four counts for each channel: unknown, idle, busy and granted.
function addCalls(tally, { counts, shades, grants }) {
  if (counts) return counts.forEach((slots, at) => (tally[at] += slots));
  for (let channel = 0; channel < shades.length; channel++) {
    const shade = shades[channel];
    if (shade) tally[4 * channel + (shade === UNKNOWN ? 0 : shade === IDLE ? 1 : 2)] += 1;
    if (grants[channel]) tally[4 * channel + 3] += 1;
  }
}

function tallyOf(rows) {
  const tally = new Uint32Array(4 * rows[0].shades.length);
  for (const row of rows) addCalls(tally, row);
  return tally;
}

function merged(rows) {
  if (rows.length === 1) return rows[0];
  const [counts, { to, endS }] = [tallyOf(rows), rows.at(-1)];
  const [shades, levels, grants] = [rows[0].shades.slice(), rows[0].levels.slice(), rows[0].grants.slice()];
  const slots = sum(rows.map((row) => row.slots));
  for (let channel = 0; channel < shades.length; channel++) {
    shades[channel] = shadeOf(counts[4 * channel], counts[4 * channel + 1], counts[4 * channel + 2]);
    grants[channel] = counts[4 * channel + 3] && 1 + Math.floor((254 * counts[4 * channel + 3]) / slots);
    for (const row of rows) if (row.levels[channel] > levels[channel]) levels[channel] = row.levels[channel];
  }
  return { ...rows[0], to, endS, slots, counts, shades, levels, grants, statuses: countStatuses(rows) };
}

class Slots extends Timeline {
  constructor(clock, surveyed, channels) {
    super(clock, surveyed);
    this.mostSingle = clamp(Math.round(6e6 / channels), 100, 6000);
    this.mostMerged = clamp(Math.round(2e6 / channels), 50, 2000);
    [this.mergedRows, this.mergedRowS] = [0, clock.slotS];
  }

  add(row, longestGapS) {
    super.add(row, longestGapS);
    if (this.rows.length - this.mergedRows > 1.1 * this.mostSingle) this.mergeEarlier();
  }

  // Merged rows all cover the same time, which doubles whenever there are too many.
  mergeEarlier() {
    let earlier = this.rows.splice(0, this.rows.length - this.mostSingle);
    for (; ; this.mergedRowS *= 2) {
      const groups = [];
      const partOf = (row) => Math.floor((row.startS - earlier[0].startS) / this.mergedRowS + 1e-3);
      earlier.forEach((row, index) => {
        if (index && partOf(row) === partOf(earlier[index - 1])) groups.at(-1).push(row);
        else groups.push([row]);
      });
      if (groups.length > this.mostMerged) continue;
      earlier = groups.map(merged);
      break;
    }
    this.mergedRows = earlier.length;
    this.rows.unshift(...earlier);
  }

  // The rows of the last so many seconds.
  latest(seconds) {
    const fromS = this.rows.at(-1).endS - seconds - this.clock.slotS / 2;
    return this.rows.slice(Math.min(this.rows.findLastIndex((row) => row.startS < fromS) + 1, this.rows.length - 1));
  }
}
