// The time axis: the waterfall's rows in order, with the gaps between them.
//
// A row is one slot or several. It has `startS`, `slots`, `statuses` (slots by status), and for
// each channel `shades`, `levels` (the highest, in tenths of a dB) and `grants` (a share of 255).
// Its place on the axis, from `from` to `to`, is in seconds with long gaps cut short.

const FEWEST_ROWS_IN_VIEW = 6;
const NO_LEVEL = -32768;

// A shade rises with caution: 0 not sensed, 1 idle, 2 unknown, 3 to 255 the share busy.
function shadeOf(unknown, idle, busy) {
  if (busy) return 3 + Math.round((252 * busy) / (busy + idle));
  return unknown > idle ? 2 : idle ? 1 : 0;
}

const busyShare = (shade) => Math.max(0, shade - 3) / 252;

function shadeName(shade) {
  if (shade < 3) return ["not sensed", "idle", "unknown"][shade];
  return shade === 255 ? "busy" : `busy in ${someShare(busyShare(shade))} of calls`;
}

class Timeline {
  constructor(clock, surveyed) {
    this.clock = clock;
    // A survey's clock may count whole seconds, and its sweeps take uneven times.
    this.shortestGapS = surveyed ? Math.max(2 * clock.slotS, 1) : clock.slotS / 20 + 2e-6;
    this.rows = [];
    this.span = new Span(0, clock.slotS, FEWEST_ROWS_IN_VIEW * clock.slotS);
  }

  gapBetween(before, row) {
    const lateS = before ? row.startS - before.startS - before.slots * this.clock.slotS : 0;
    return lateS > this.shortestGapS ? lateS : 0;
  }

  add(row, longestGapS) {
    const before = this.rows.at(-1);
    row.gapS = this.gapBetween(before, row);
    row.from = (before?.to ?? 0) + Math.min(row.gapS, longestGapS);
    row.to = this.span.high = row.from + row.slots * this.clock.slotS;
    row.endS = row.startS + row.slots * this.clock.slotS;
    this.rows.push(row);
  }

  // The index of the row at a place, or else of the next one.
  indexNear(place) {
    return Math.min(firstWhere(this.rows.length, (index) => this.rows[index].to > place), this.rows.length - 1);
  }

  get rowsInView() {
    const slack = this.clock.slotS / 1000;
    return this.rows.slice(this.indexNear(this.span.from + slack), this.indexNear(this.span.to - slack) + 1);
  }

  get inView() {
    const rows = this.rowsInView;
    return `${this.clock.moment(rows[0].startS)} to ${this.clock.moment(rows.at(-1).endS)}`;
  }

  lines(pixels) {
    return this.span.groups(this.rows.length, (index) => [this.rows[index].from, this.rows[index].to], pixels);
  }

  // Each is {from, to, lengthS}.
  get gapsInView() {
    const [first, last] = [this.indexNear(this.span.from), this.indexNear(this.span.to)];
    return this.rows.slice(first, last + 1).flatMap((row, index) => (
      row.gapS ? [{ from: this.rows[first + index - 1].to, to: row.from, lengthS: row.gapS }] : []));
  }

  // Round times as [place, text], at least `apart` from each other.
  ticks(apart) {
    const { clock, rows, span } = this;
    const [stepS, found] = [clock.step(apart), []];
    const tickBetween = (from, to, startS, endS) => {
      const placeOf = (seconds) => from + ((to - from) * (seconds - startS)) / (endS - startS);
      const timeOf = (place) => startS + ((endS - startS) * (place - from)) / (to - from) - clock.zeroS;
      const [first, last] = [Math.max(from, span.from), Math.min(to, span.to)];
      if (endS <= startS || last < first) return;
      for (const seconds of ticks(timeOf(first) - 1e-6, timeOf(last), stepS)) {
        const place = placeOf(seconds + clock.zeroS);
        if (found.length && place - found.at(-1)[0] < 0.6 * apart) continue;
        found.push([place, clock.tick(seconds + clock.zeroS, stepS)]);
      }
    };
    const last = this.indexNear(span.to);
    for (let index = Math.max(0, this.indexNear(span.from) - 1); index <= last; index++) {
      const [row, next] = [rows[index], rows[index + 1]];
      tickBetween(row.from, row.to, row.startS, next && !next.gapS ? Math.max(next.startS, row.startS) : row.endS);
      // A long gap that was cut short has a label of its own.
      if (next?.gapS && next.gapS < next.from - row.to + stepS) tickBetween(row.to, next.from, row.endS, next.startS);
    }
    return found;
  }
}
