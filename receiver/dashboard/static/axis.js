// The frequency axis.

const FEWEST_CHANNELS_IN_VIEW = 4;
const PREFIXES = { k: 1e3, m: 1e6, g: 1e9 };

// Channels stand at their true frequencies. A wide empty range is cut down to a marked break.
class Axis {
  constructor(frequencies, channels, loneWidth) {
    this.inHertz = frequencies !== null;
    const centres = (this.centres = frequencies ?? Array.from({ length: channels }, (_, i) => i));
    const steps = centres.slice(1).map((centre, index) => centre - centres[index]);
    const usual = steps.toSorted((a, b) => a - b)[(steps.length - 1) >> 1] || (this.inHertz ? loneWidth : 1);
    const widths = centres.map((_, index) => {
      const [before, after] = [steps[index - 1] ?? Infinity, steps[index] ?? Infinity];
      const nearest = Math.min(before, after);
      const evenly = [steps[index - 2], steps[index + 1], Math.max(before, after)].some(
        (step) => Math.abs(step - nearest) < 0.01 * nearest);
      return evenly ? nearest : Math.min(nearest, usual);
    });
    const covered = widths.reduce((sum, width) => sum + width);
    this.ranges = [];
    [this.starts, this.ends] = [[], []];
    centres.forEach((centre, index) => {
      const [low, high] = [centre - widths[index] / 2, centre + widths[index] / 2];
      let range = this.ranges.at(-1);
      if (!range || low - range.high > Math.max(covered / 4, 4 * usual)) {
        const start = range ? range.high - range.shift + covered / 30 : 0;
        this.ranges.push((range = { low, shift: low - start }));
      }
      range.high = high;
      this.starts.push(low - range.shift);
      this.ends.push(high - range.shift);
    });
    const largest = Math.max(Math.abs(centres[0]), Math.abs(centres.at(-1)));
    const units = [[1e10, 1e9, "GHz"], [1e6, 1e6, "MHz"], [1e3, 1e3, "kHz"], [0, 1, "Hz"]];
    [, this.unit, this.unitName] = this.inHertz
      ? units.find(([from]) => largest >= from) : [0, 1, "channel"];
    this.digits = decimalsFor(usual / 10 / this.unit);
    this.span = new Span(0, this.ends.at(-1), FEWEST_CHANNELS_IN_VIEW * usual);
  }

  frequency(hertz) {
    return this.inHertz && hertz != null ? `${fixed(hertz / this.unit, this.digits)} ${this.unitName}` : "–";
  }

  name(channel) {
    return `Channel ${channel}${this.inHertz ? `, ${this.frequency(this.centres[channel])}` : ""}`;
  }

  between(low, high) {
    const end = (hertz) => Number((hertz / this.unit).toFixed(this.digits));
    return `${end(low)} to ${end(high)}`;
  }

  get extent() {
    if (!this.inHertz) return "no frequencies";
    if (this.ranges.length > 3) {
      return `${this.between(this.ranges[0].low, this.ranges.at(-1).high)} ${this.unitName} in ${this.ranges.length} ranges`;
    }
    return `${this.ranges.map(({ low, high }) => this.between(low, high)).join(", ")} ${this.unitName}`;
  }

  get inView() {
    const hertz = (place) => place + this.ranges.findLast(({ low, shift }) => low - shift <= place + 1e-6).shift;
    const [from, to] = [hertz(this.span.from), hertz(this.span.to)];
    return this.inHertz ? `${this.between(from, to)} ${this.unitName}`
      : `channels ${Math.floor(from + 0.501)} to ${Math.ceil(to - 0.501)}`;
  }

  edges(channel) {
    return [this.starts[channel], this.ends[channel]];
  }

  channelNear(place) {
    return Math.min(firstWhere(this.ends.length, (channel) => this.ends[channel] > place), this.ends.length - 1);
  }

  // The channel that a user means by "433.92M", "433,92 MHz", "433.92" or "ch 12"; or undefined.
  find(typed) {
    const text = typed.toLowerCase().replace(/\s/g, "").replace("−", "-");
    const [, number] = text.match(this.inHertz ? /^(?:#|ch|channel)(\d+)$/ : /^(?:#|ch|channel)?(\d+)$/) ?? [];
    if (number) return number < this.centres.length ? Number(number) : undefined;
    const [, digits, prefix, hz] = text.match(/^([-+]?[\d.,]+(?:e[-+]?\d+)?)([kmg])?(hz)?$/) ?? [];
    if (!digits || !this.inHertz) return undefined;
    // A comma may be a decimal point or part thousands, and a bare number is in any unit that fits.
    const values = [digits.replace(",", "."), digits.replaceAll(",", "")].map(Number);
    const units = prefix ? [PREFIXES[prefix]] : hz ? [1] : [this.unit, 1, 1e6];
    return units.flatMap((unit) => values.map((value) => this.channelAt(value * unit))).find((channel) => channel >= 0);
  }

  channelAt(hertz) {
    return this.centres.findIndex((centre, channel) => (
      Math.abs(hertz - centre) <= (this.ends[channel] - this.starts[channel]) * 0.500001));
  }

  columns(pixels) {
    return this.span.groups(this.centres.length, (channel) => this.edges(channel), pixels);
  }

  // Calls draw(x, width, channel) for each column, with the channel in it whose value is highest.
  eachColumn(plot, valueOf, draw) {
    const columns = this.columns(Math.round(plot.width));
    // Where there is room, a line between channels lets the eye count them.
    const line = plot.width >= 7 * columns.length ? 1 : 0;
    for (const { at, size, first, last } of columns) {
      const channel = highest(first, last, valueOf);
      if (valueOf(channel) != null) draw(at, Math.max(1, size - line), channel);
    }
  }

  draw(plot) {
    const { span } = this;
    const wanted = (span.length * 75) / plot.width;
    const step = roundStep(this.inHertz ? wanted : Math.max(wanted, 1));
    let freeFrom = 0;
    this.ranges.forEach(({ low, high, shift }, index) => {
      const [from, to] = [Math.max(low, span.from + shift), Math.min(high, span.to + shift)];
      const round = ticks(from, to, step);
      for (const hertz of round.length || from > to ? round : [(from + to) / 2]) {
        const text = fixed(hertz / this.unit, round.length ? decimalsFor(step / this.unit) : this.digits);
        const x = plot.width * span.share(hertz - shift);
        const half = plot.pen.measureText(text).width / 2;
        if (freeFrom && x - half < freeFrom) continue;
        plot.box(plot.text, Math.round(x), plot.height, 1, 4);
        plot.below(text, x);
        freeFrom = x + half + 8;
      }
      if (!index) return;
      const before = this.ranges[index - 1];
      const x = plot.width * span.share((low - shift + before.high - before.shift) / 2);
      if (x > 0 && x < plot.width) plot.label("//", x, plot.height, "center");
    });
    plot.label(this.unitName, -MARGIN.left, plot.height + 14, "left");
  }
}

// The first index from `first` to `last` at which `valueOf` is highest. Null is lowest.
function highest(first, last, valueOf) {
  let best = first;
  for (let index = first + 1; index <= last; index++) {
    if ((valueOf(index) ?? -Infinity) > (valueOf(best) ?? -Infinity)) best = index;
  }
  return best;
}
