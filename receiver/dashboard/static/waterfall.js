// The waterfall. Lightness is the measured power, and the hue is the call.

const RAMPS = {
  power: ["#10041f", "#3b528b", "#21918c", "#5ec962", "#fde725"],
  idle: ["#0c2547", INK.idle, "#cfe8ff"],
  granted: ["#07402f", INK.granted, "#c9ffe9"],
  busy: ["#8a3800", "#f08a12", INK.busy],
  unknown: ["#4a4a50", INK.unknown, "#f0f0f4"],
};
const HATCHING = `repeating-linear-gradient(135deg, ${INK.old} 0 1px, #0000 1px 4px)`;
// In tenths of a dB. A shorter range of colours would make noise look like signals.
const LEVEL_ROUNDING = 50;
const SHORTEST_LEVEL_RANGE = 200;

const pixelOf = (colour) => new Uint32Array(
  Uint8Array.from([1, 3, 5, 7], (at) => parseInt(`${colour}ff`.slice(at, at + 2), 16)).buffer)[0];

function blend(under, over, share) {
  const part = (shift) => Math.round(((under >> shift) & 255) * (1 - share) + ((over >> shift) & 255) * share) << shift;
  return (part(24) | part(16) | part(8) | part(0)) >>> 0;
}

function ramp(colours) {
  return Uint32Array.from({ length: 256 }, (_, step) => {
    const place = (step / 255) * (colours.length - 1);
    const low = Math.min(Math.floor(place), colours.length - 2);
    return blend(pixelOf(colours[low]), pixelOf(colours[low + 1]), place - low);
  });
}

const RAMPED = Object.fromEntries(Object.entries(RAMPS).map(([name, colours]) => [name, ramp(colours)]));
const FLAT = Object.fromEntries(Object.entries(INK).map(([name, colour]) => [name, pixelOf(colour)]));

// `step` is the level from 0 to 255, or null where none is shown. `granted` is a share.
function colourOf(shade, step, granted, withCalls) {
  if (!shade) return FLAT.unsensed;
  const hue = (name) => (step === null ? FLAT[name] : RAMPED[name][step]);
  if (shade === 1 || !withCalls) {
    const plain = withCalls ? hue("idle") : step === null ? FLAT.unsensed : RAMPED.power[step];
    return granted && shade === 1 ? blend(plain, hue("granted"), granted) : plain;
  }
  if (shade === 2) return hue("unknown");
  if (shade === 255) return hue("busy");
  if (step === null) return blend(FLAT.someBusy, FLAT.busy, busyShare(shade));
  // One busy call among many still shows, but a weak one does not look like a busy channel.
  return blend(RAMPED.idle[0], hue("busy"), 0.35 + 0.65 * Math.max(Math.sqrt(busyShare(shade)), (step / 255) ** 2));
}

// For each line and column: its most cautious call, its highest level, and the share granted.
function reduceCells(rows, lines, columns) {
  const size = lines.length * columns.length;
  const cells = { shades: new Uint8Array(size), levels: new Int16Array(size).fill(NO_LEVEL), granted: new Float32Array(size) };
  const sensed = new Uint32Array(size);
  lines.forEach((line, lineIndex) => {
    for (const { shades, levels, grants } of rows.slice(line.first, line.last + 1)) {
      let cell = lineIndex * columns.length;
      for (const { first, last } of columns) {
        for (let channel = first; channel <= last; channel++) {
          if (!shades[channel]) continue;
          if (shades[channel] > cells.shades[cell]) cells.shades[cell] = shades[channel];
          if (levels[channel] > cells.levels[cell]) cells.levels[cell] = levels[channel];
          cells.granted[cell] += grants[channel];
          sensed[cell] += 255;
        }
        cell += 1;
      }
    }
  });
  for (let cell = 0; cell < size; cell++) cells.granted[cell] /= sensed[cell] || 1;
  return cells;
}

// The levels that the colours run between: from the lowest hundredth in view to the highest.
function levelRange(levels) {
  const counts = new Uint32Array(Math.ceil(65536 / LEVEL_ROUNDING) + 2);
  const zero = counts.length >> 1;
  for (const level of levels) if (level !== NO_LEVEL) counts[zero + Math.floor(level / LEVEL_ROUNDING)] += 1;
  let left = sum(counts) / 100;
  if (!left) return null;
  const low = (counts.findIndex((cells) => (left -= cells) < 0) - zero) * LEVEL_ROUNDING;
  const high = (counts.findLastIndex(Boolean) + 1 - zero) * LEVEL_ROUNDING;
  return [low, Math.max(high, low + SHORTEST_LEVEL_RANGE)];
}

// Returns the range of levels, or null if none is shown.
function paintCells(plot, { axis, timeline, newestOnTop }, layers) {
  const [width, height] = [plot.width, plot.height].map((css) => Math.round(css * plot.ratio));
  const [columns, lines] = [axis.columns(width), timeline.lines(height)];
  const { shades, levels, granted } = reduceCells(timeline.rows, lines, columns);
  const range = layers.power ? levelRange(levels) : null;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  lines.forEach((line, lineIndex) => {
    const start = width * (newestOnTop ? height - line.at - line.size : line.at);
    columns.forEach(({ at, size }, columnIndex) => {
      const cell = lineIndex * columns.length + columnIndex;
      const step = range && levels[cell] !== NO_LEVEL
        ? Math.max(0, Math.round((255 * (levels[cell] - range[0])) / (range[1] - range[0]))) : null;
      const colour = colourOf(shades[cell], step, layers.grants ? granted[cell] : 0, layers.calls);
      for (let x = start + at; x < start + at + size; x++) pixels[x] = colour;
    });
    for (let copy = 1; copy < line.size; copy++) pixels.copyWithin(start + copy * width, start, start + width);
  });
  plot.pen.putImageData(image, MARGIN.left * plot.ratio, MARGIN.top * plot.ratio);
  return range;
}

// Hatching goes behind the rows, so that a gap under a pixel hides none of them.
function drawGaps(plot, timeline, between) {
  const tile = Object.assign(element("canvas"), { width: 6, height: 6 }).getContext("2d");
  tile.fillStyle = INK.old;
  for (let at = 0; at < 6; at++) tile.fillRect(at, 5 - at, 1, 1);
  const hatching = plot.pen.createPattern(tile.canvas, "repeat");
  for (const gap of timeline.gapsInView) {
    const [top, height] = between(gap.from, gap.to);
    if (height < 0.5) continue;
    plot.pen.globalCompositeOperation = "destination-over";
    plot.box(hatching, 0, top, plot.width, height);
    plot.pen.globalCompositeOperation = "source-over";
    if (height >= 14) plot.tag(`no data for ${timeline.clock.length(gap.lengthS)}`, plot.width / 2, top + height / 2, "center");
  }
}

const statusColour = (status) => (status === "clipped" ? INK.alarm : "#b48cf2");
const troubleOf = (statuses) => Object.keys(statuses).filter((status) => status !== "ok")
  .sort((a, b) => statuses[b] - statuses[a]);

function countStatuses(rows) {
  const statuses = {};
  for (const row of rows) for (const status in row.statuses) statuses[status] = (statuses[status] ?? 0) + row.statuses[status];
  return statuses;
}

// A bar in the margin beside slots that were not ok, and their status where there is room.
function drawStatuses(plot, rows, between) {
  const stretches = [];
  let open = null;
  for (const row of rows) {
    const [status] = row.statuses.ok === row.slots ? [] : troubleOf(row.statuses);
    if (status && open?.status === status) open.to = row.to;
    else if ((open = status && { status, from: row.from, to: row.to })) stretches.push(open);
  }
  for (const { status, from, to } of stretches) {
    const [top, height] = between(from, to);
    plot.box(statusColour(status), plot.width + 2, top, 6, Math.max(1, height));
    if (height >= 14) plot.tag(status, plot.width, top + height / 2, "right", statusColour(status));
  }
}

function waterfallKeys(layers, range, unit) {
  const gradient = (colours) => [`linear-gradient(90deg, ${colours})`, { width: "28px" }];
  const hue = (name) => [name, ...(range ? gradient(RAMPS[name]) : [INK[name]])];
  return [
    ...(range ? [[`${range[0] / 10} to ${range[1] / 10} ${unit}`, ...gradient(layers.calls ? ["#222", "#fff"] : RAMPS.power)]] : []),
    ...(layers.calls ? [hue("idle"), range ? hue("busy") : ["busy", ...gradient([INK.someBusy, INK.busy])], hue("unknown")] : []),
    ...(layers.grants ? [hue("granted")] : []),
    ["not sensed", INK.unsensed], ["gap", HATCHING],
  ];
}

// A view is {axis, timeline, newestOnTop, unit}. `marks` are [place, text] to rule off.
function drawWaterfall(view, layers) {
  const { axis, timeline, newestOnTop, marks = [] } = view;
  const plot = new Plot("waterfall");
  const y = (place) => plot.height * Math.abs(newestOnTop - clamp(timeline.span.share(place), 0, 1));
  const between = (from, to) => [Math.min(y(from), y(to)), Math.abs(y(to) - y(from))];
  showKeys("waterfall", waterfallKeys(layers, paintCells(plot, view, layers), view.unit));
  axis.draw(plot);
  if (!timeline.rows.length) return;
  drawGaps(plot, timeline, between);
  drawStatuses(plot, timeline.rowsInView, between);
  for (const [place, text] of timeline.ticks((timeline.span.length * 40) / plot.height)) {
    plot.box(plot.text, -4, Math.round(y(place)), 4, 1);
    plot.label(text, -6, Math.min(y(place), plot.height - 2), "right");
  }
  let freeFrom = 0;
  for (const [place, text] of marks.filter(([at]) => at >= timeline.span.from && at < timeline.span.to)) {
    plot.box(plot.strong, 0, y(place), plot.width, 1);
    if (y(place) < freeFrom) continue;
    plot.tag(text, 0, y(place) + 9, "left");
    freeFrom = y(place) + 18;
  }
}
