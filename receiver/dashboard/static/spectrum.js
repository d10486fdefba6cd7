// The frequency axis and the waterfall.

// A cell's shade rises with caution: 0 not sensed, 1 idle, 2 unknown, 3 to 255 the share busy.
function shadeOf(unknown, idle, busy) {
  if (busy) return 3 + Math.round((252 * busy) / (busy + idle));
  return unknown > idle ? 2 : idle ? 1 : 0;
}

function shadeName(shade) {
  if (shade < 3) return ["not sensed", "idle", "unknown"][shade];
  return shade === 255 ? "busy" : `busy in ${percent(Math.max(shade - 3, 1) / 252, 0)} of calls`;
}

const PALETTE = (() => {
  const parts = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const [some, all] = [parts(INK.someBusy), parts(INK.busy)];
  const bytes = Array.from({ length: 256 }, (_, shade) => [
    ...(shade < 3
      ? parts([INK.unsensed, INK.idle, INK.unknown][shade])
      : some.map((part, index) => part + ((all[index] - part) * (shade - 3)) / 252)),
    255,
  ]);
  return new Uint32Array(Uint8Array.from(bytes.flat()).buffer);
})();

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
      ? units.find(([least]) => largest >= least) : [0, 1, "channel"];
    this.digits = this.digitsFor(usual / 10);
    this.zoom(0, 1, [0, this.ends.at(-1)]);
  }

  digitsFor(step) {
    return Math.min(9, Math.max(0, Math.ceil(-Math.log10(step / this.unit) - 1e-9)));
  }

  name(channel) {
    if (!this.inHertz) return "–";
    return `${fixed(this.centres[channel] / this.unit, this.digits)} ${this.unitName}`;
  }

  get extent() {
    if (!this.inHertz) return "no frequencies";
    const end = (hertz) => Number((hertz / this.unit).toFixed(this.digits));
    if (this.ranges.length > 3) return `${this.ranges.length} ranges`;
    const ranges = this.ranges.map(({ low, high }) => `${end(low)} to ${end(high)}`);
    return `${ranges.join(", ")} ${this.unitName}`;
  }

  zoom(from, to, [low, high] = this.view) {
    this.view = [low + from * (high - low), low + to * (high - low)];
  }

  x(place, width) {
    return (width * (place - this.view[0])) / (this.view[1] - this.view[0]);
  }

  // Groups the channels in view into {x, width, first, last}, each at least a pixel wide.
  columns(width) {
    const columns = [];
    this.starts.forEach((start, channel) => {
      const [left, right] = [this.x(start, width), this.x(this.ends[channel], width)];
      if (right <= 0 || left >= width) return;
      const x = Math.min(width - 1, Math.max(0, Math.round(left)));
      const end = Math.max(x + 1, Math.min(width, Math.round(right)));
      const last = columns.at(-1);
      if (last?.x === x) Object.assign(last, { last: channel, width: end - x });
      else columns.push({ x, width: end - x, first: channel, last: channel });
    });
    // Where there is room, a line between channels lets the eye count them.
    for (const column of columns) if (column.width >= 8) column.width -= 1;
    return columns;
  }

  draw(plot) {
    const wanted = ((this.view[1] - this.view[0]) * 75) / plot.width;
    const step = roundStep(this.inHertz ? wanted : Math.max(wanted, 1));
    let freeFrom = 0;
    this.ranges.forEach(({ low, high, shift }, index) => {
      const [from, to] = [Math.max(low, this.view[0] + shift), Math.min(high, this.view[1] + shift)];
      const round = ticks(from, to, step);
      for (const hertz of round.length || from > to ? round : [(from + to) / 2]) {
        const text = fixed(hertz / this.unit, round.length ? this.digitsFor(step) : this.digits);
        const x = this.x(hertz - shift, plot.width);
        const half = plot.pen.measureText(text).width / 2;
        if (freeFrom && x - half < freeFrom) continue;
        plot.box(INK.text, Math.round(x), plot.height, 1, 4);
        plot.below(text, x);
        freeFrom = x + half + 8;
      }
      if (!index) return;
      const before = this.ranges[index - 1];
      const x = this.x((low - shift + before.high - before.shift) / 2, plot.width);
      if (x > 0 && x < plot.width) plot.label("//", x, plot.height, "center");
    });
    plot.label(this.unitName, -MARGIN.left, plot.height + 14, "left");
  }
}

// Rows run from the top; there is room for `places`. A pixel shows its most cautious cell.
function drawWaterfall(axis, rows, places, rowLabel) {
  const plot = new Plot("waterfall");
  const [width, height] = [plot.width, plot.height].map((css) => Math.round(css * devicePixelRatio));
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const columns = axis.columns(width);
  for (let y = 0, drawn = -1; y < height; y++) {
    const first = Math.floor((y * places) / height);
    if (first === drawn) {
      pixels.copyWithin(y * width, (y - 1) * width, y * width);
      continue;
    }
    drawn = first;
    const some = rows.slice(first, Math.max(first + 1, Math.floor(((y + 1) * places) / height)));
    for (const column of columns) {
      let shade = 0;
      for (const row of some) {
        for (let at = column.first; at <= column.last; at++) if (row[at] > shade) shade = row[at];
      }
      pixels.fill(PALETTE[shade], y * width + column.x, y * width + column.x + column.width);
    }
  }
  plot.pen.putImageData(image, MARGIN.left * devicePixelRatio, MARGIN.top * devicePixelRatio);
  for (const row of ticks(0, rows.length - 1, Math.max(1, roundStep((places * 40) / plot.height)))) {
    const y = (plot.height * row) / places;
    if (y < plot.height - 6) plot.label(rowLabel(row), -6, y, "right");
  }
  axis.draw(plot);
}

// Calls draw(x, width, channel) for each column, with the channel in it whose value is highest.
function eachColumn(axis, plot, values, draw) {
  for (const { x, width, first, last } of axis.columns(Math.round(plot.width))) {
    let best = first;
    for (let at = first; at <= last; at++) {
      if ((values[at] ?? -Infinity) > (values[best] ?? -Infinity)) best = at;
    }
    if (values[best] != null) draw(x, width, best);
  }
}

// Pointing describes a channel, dragging zooms, and a double click shows everything again.
function makeExplorable(ids, currentAxis, describe, redraw) {
  const tip = byId("tip");
  for (const id of ids) {
    const canvas = byId(id);
    const across = (event) => Math.min(1, Math.max(0,
      (event.offsetX - MARGIN.left) / (canvas.clientWidth - MARGIN.left - MARGIN.right)));
    let dragged = null;
    canvas.classList.add("zooms");
    canvas.onpointerdown = (event) => {
      dragged = across(event);
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointerup = (event) => {
      const ends = [dragged ?? across(event), across(event)].sort((a, b) => a - b);
      dragged = null;
      if (ends[1] - ends[0] < 0.005) return;
      currentAxis()?.zoom(...ends);
      redraw();
    };
    canvas.ondblclick = () => {
      currentAxis()?.zoom(0, 1, [0, currentAxis().ends.at(-1)]);
      redraw();
    };
    canvas.onpointerleave = () => (tip.hidden = true);
    canvas.onpointermove = (event) => {
      const axis = currentAxis();
      if (!axis) return;
      const place = axis.view[0] + across(event) * (axis.view[1] - axis.view[0]);
      const channel = axis.ends.findIndex((end) => end >= place);
      tip.hidden = channel < 0 || axis.starts[channel] > place;
      if (tip.hidden) return;
      const down = (event.offsetY - MARGIN.top) / (canvas.clientHeight - MARGIN.top - MARGIN.bottom);
      const lines = dragged === null ? describe(channel, id === "waterfall" ? down : -1) : ["zoom to here"];
      tip.textContent = [`channel ${channel}, ${axis.name(channel)}`, ...lines].join("\n");
      tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
      tip.style.top = `${event.clientY + 14}px`;
    };
  }
  addEventListener("resize", redraw);
}

const CALL_KEYS = [
  ["idle", INK.idle],
  ["busy: at times to always", `linear-gradient(90deg, ${INK.someBusy}, ${INK.busy})`, { width: "30px" }],
  ["unknown", INK.unknown],
  ["not sensed", INK.unsensed, { outline: `1px solid ${INK.grid}` }],
];
addKeys("waterfall", CALL_KEYS);
