// The measured waterfall. Lightness is the level, and the hue is the call.

const RAMPS = {
  levels: ["#10041f", "#3b528b", "#21918c", "#5ec962", "#fde725"],
  idle: ["#081a33", INK.idle, "#cfe8ff"],
  busy: ["#8a3800", "#f08a12", INK.busy],
  unknown: ["#3c3c42", INK.unknown, "#f0f0f4"],
};
// A gap in time is drawn to scale, but no taller than this share of the rows; all together get this.
const TALLEST_GAP = 0.08;
const ALL_GAPS = 0.5;

// A pixel for each step of level. Step 0 is no level.
function ramp(colours) {
  const stops = colours.map((colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)));
  const bytes = Array.from({ length: 256 }, (_, step) => {
    const place = (Math.max(step - 1, 0) / 254) * (stops.length - 1);
    const low = Math.min(Math.floor(place), stops.length - 2);
    return [...stops[low].map((part, index) => part + (stops[low + 1][index] - part) * (place - low)), 255];
  });
  return new Uint32Array(Uint8Array.from(bytes.flat()).buffer);
}

function blend(under, over, share) {
  const part = (shift) => (((under >> shift) & 255) * (1 - share) + ((over >> shift) & 255) * share) << shift;
  return (0xff000000 | part(16) | part(8) | part(0)) >>> 0;
}

// One busy call among many still shows, but does not look like a busy channel.
const busyTint = (shade) => 0.45 + 0.55 * Math.sqrt((shade - 3) / 252);
const PIXELS = Object.fromEntries(Object.entries(RAMPS).map(([name, colours]) => [name, ramp(colours)]));
const layers = () => (band.levels ? byId("layers").value : "calls");
const levelOf = (step) => band.levels.low_db + ((step - 1) * (band.levels.high_db - band.levels.low_db)) / 254;

// Where each row begins, as a share of the height; and the gaps, each before its row.
function layOutRows() {
  const rows = band.row_times_s.length;
  const before = new Map();
  for (const [place, seconds] of band.gaps) {
    const row = Math.min(Math.round(place / band.slots_a_row), rows - 1);
    before.set(row, (before.get(row) ?? 0) + seconds);
  }
  const size = (seconds) => Math.min(seconds / (band.slot_s * band.slots_a_row), TALLEST_GAP * rows);
  const shrink = Math.min(1, (ALL_GAPS * rows) / sum([...before.values()].map(size)));
  const total = rows + shrink * sum([...before.values()].map(size));
  const [tops, gaps] = [[], []];
  for (let row = 0, place = 0; row < rows; row++, place++) {
    if (before.has(row)) {
      const height = shrink * size(before.get(row));
      gaps.push({ top: place / total, height: height / total, seconds: before.get(row) });
      place += height;
    }
    tops.push(place / total);
  }
  return { tops, gaps, height: 1 / total };
}

// The rows that reach into the part of the height between two shares.
function rowsBetween(from, to) {
  const { tops, height } = band.layout;
  return [...tops.keys()].filter((row) => tops[row] < to && tops[row] + height > from + 1e-9);
}

// A pixel shows its highest level and its most cautious call.
function paintWaterfall(plot) {
  const [width, height] = [plot.width, plot.height].map((css) => Math.round(css * devicePixelRatio));
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const [columns, shown] = [axis.columns(width), layers()];
  for (let y = 0; y < height; y++) {
    const rows = rowsBetween(y / height, (y + 1) / height);
    for (const column of rows.length ? columns : []) {
      let [shade, step] = [0, 0];
      for (const row of rows) {
        for (let at = row * band.channels + column.first; at <= row * band.channels + column.last; at++) {
          shade = Math.max(shade, band.shades[at]);
          if (shown !== "calls") step = Math.max(step, band.levels.steps[at]);
        }
      }
      const hue = shown === "levels" ? "levels" : shade > 2 ? "busy" : shade === 1 ? "idle" : "unknown";
      let pixel = step ? PIXELS[hue][step] : PALETTE[shown === "levels" ? 0 : shade];
      if (step && hue === "busy") pixel = blend(PIXELS.idle[1], pixel, busyTint(shade));
      pixels.fill(pixel, y * width + column.x, y * width + column.x + column.width);
    }
  }
  plot.pen.putImageData(image, MARGIN.left * devicePixelRatio, MARGIN.top * devicePixelRatio);
}

function drawReportWaterfall() {
  const plot = new Plot("waterfall");
  const { tops, gaps } = band.layout;
  paintWaterfall(plot);
  for (const gap of gaps.filter(({ height }) => height * plot.height >= 12)) {
    plot.label(`no data for ${duration(gap.seconds)}`, plot.width / 2, (gap.top + gap.height / 2) * plot.height, "center");
  }
  let freeFrom = 0;
  tops.forEach((top, row) => {
    const y = top * plot.height;
    if (y < freeFrom || y > plot.height - 6 || band.row_times_s[row] === null) return;
    plot.label(tickTime(band.row_times_s[row]), -6, y, "right");
    freeFrom = y + 40;
  });
  freeFrom = 0;
  band.runs.forEach((run, index) => {
    if (band.runs.length === 1 || !run.logged) return;
    const y = tops[Math.floor(run.first_place / band.slots_a_row)] * plot.height;
    if (index) plot.box(INK.white, 0, y, plot.width, 1);
    if (y < freeFrom) return;
    plot.box(INK.unsensed, plot.width - 52, y + 3, 52, 14);
    plot.label(`run ${index + 1}`, plot.width - 4, y + 10, "right");
    freeFrom = y + 18;
  });
  axis.draw(plot);
}

function showWaterfallKeys() {
  for (const key of byId("waterfall").previousElementSibling.querySelectorAll(".key")) key.remove();
  byId("layers").hidden = !band.levels;
  if (layers() === "calls") return addKeys("waterfall", CALL_KEYS);
  const range = `${band.levels.low_db} to ${band.levels.high_db} ${levelUnit()}`;
  const hues = layers() === "levels" ? ["levels"] : ["idle", "busy", "unknown"];
  addKeys("waterfall", hues.map((hue, index) => [
    index === hues.length - 1 ? `${hue}; ${range}` : hue, `linear-gradient(90deg, ${RAMPS[hue]})`, { width: "44px" },
  ]));
}

function describeCell(channel, down) {
  const [row] = down < 0 ? [] : rowsBetween(down, down + 1e-6);
  if (row === undefined || band.row_times_s[row] === null) return [];
  const at = row * band.channels + channel;
  const step = band.levels?.steps[at];
  const level = step ? `, ${step === 1 ? "up to " : ""}${decibels(levelOf(step))} ${levelUnit()}` : "";
  return [`${moment(band.row_times_s[row])}: ${shadeName(band.shades[at])}${level}`];
}
