// The report's plots of occupancy, levels and idle periods.

const percentTick = (share) => `${rounded(100 * share, 3)}%`;
const chosen = () => (explorer.channel === null ? "the band" : `channel ${explorer.channel}`);

function shareAt(series, at, channel) {
  if (channel === null) return series.band[at];
  const step = series.channels[at * band.channels + channel];
  return step ? (step - 1) / 10000 : null;
}

function drawOccupancy() {
  const plot = new Plot("occupancy");
  const { occupancy, at_most: atMost } = band.table;
  const y = plot.scale(0, Math.max(0.01, most(atMost)), percentTick);
  for (const [colour, shares] of [[INK.old, atMost], [INK.someBusy, occupancy]]) {
    axis.eachColumn(plot, (channel) => shares[channel], (x, width, channel) => {
      plot.box(colour, x, y(shares[channel]), width, y(0) - y(shares[channel]));
    });
  }
  axis.draw(plot);
}

const LEVEL_LINES = [
  ["max_db", "highest", INK.highest], ["median_db", "median", INK.lightIdle],
  ["noise_db", "floor", INK.unknown], ["threshold_db", "threshold", INK.alarm],
];

function drawLevels() {
  byId("levels-figure").hidden = !isFinite(least(band.table.max_db));
  if (byId("levels-figure").hidden) return;
  byId("level-unit").textContent = levelUnit();
  const plot = new Plot("levels");
  const columns = LEVEL_LINES.map(([field]) => band.table[field]);
  const y = plot.scale(Math.min(...columns.map(least)), Math.max(...columns.map(most)));
  LEVEL_LINES.forEach(([field, , colour]) => {
    let reached = null;
    plot.pen.beginPath();
    axis.eachColumn(plot, (channel) => band.table[field][channel], (x, width, channel) => {
      const height = y(band.table[field][channel]);
      plot.pen[reached !== null && x - reached < 3 ? "lineTo" : "moveTo"](x, height);
      plot.pen.lineTo((reached = x + width), height);
    });
    plot.pen.strokeStyle = colour;
    plot.pen.stroke();
  });
  axis.draw(plot);
}

// `starts` and `length` place the bars. Where there is a bar of no height, a line shows it.
function drawShares(id, series, starts, length, name) {
  const plot = new Plot(id);
  const shares = starts.map((_, at) => shareAt(series, at, explorer.channel));
  const y = plot.scale(0, Math.max(0.01, most(shares)), percentTick);
  // A long pause is cut short, so that it leaves room for the rest.
  const longest = Math.max(2, starts.length / 8);
  let place = -1;
  const places = starts.map((start, at) => (place += at ? Math.min((start - starts[at - 1]) / length, longest) : 1));
  const width = plot.width / (place + 1);
  let freeFrom = 0;
  shares.forEach((share, at) => {
    const x = places[at] * width;
    if (share !== null) plot.box(INK.someBusy, x, y(share) - 1, Math.max(1, width - (width > 4)), y(0) - y(share) + 1);
    if (at && (starts[at] - starts[at - 1]) / length > longest + 0.5) {
      plot.label("//", x - (width * (longest - 1)) / 2, plot.height - 8, "center");
    }
    const room = plot.pen.measureText(name(starts[at])).width;
    if (x < freeFrom || x + room > plot.width + MARGIN.right) return;
    plot.box(plot.text, x, plot.height, 1, 4);
    plot.below(name(starts[at]), x, "left");
    freeFrom = x + room + 24;
  });
}

const HOURS = [...Array(24).keys()];

function drawTimes() {
  byId("hours").parentElement.hidden = !band.hours;
  byId("intervals-of").textContent = `${chosen()}, every ${clock.length(band.interval_s)}`;
  const spansDays = clock.showsDates && band.end_s - band.interval_starts_s[0] > DAY_S;
  const stepS = Math.max(band.interval_s, spansDays ? 3600 : 0);
  drawShares("intervals", band.intervals, band.interval_starts_s, band.interval_s, (seconds) => (
    clock.tick(seconds, stepS)));
  byId("hours-of").textContent = `${chosen()}, ${clock.zone}`;
  if (band.hours) drawShares("hours", band.hours, HOURS, 1, (hour) => hourName(3600 * hour));
}

function drawPeriods() {
  byId("periods-of").textContent = chosen();
  const counts = band.stretches[explorer.channel]
    ?? band.stretches[0].map((_, bin) => sum(band.stretches.map((own) => own[bin])));
  const plot = new Plot("periods");
  const compact = new Intl.NumberFormat("en-US", { notation: "compact" });
  const y = plot.scale(0, Math.max(4, ...counts), compact.format);
  const width = plot.width / Math.max(counts.length, 4);
  counts.forEach((periods, bin) => {
    const height = periods ? Math.max(2, y(0) - y(periods)) : 0;
    plot.box(INK.idle, bin * width + 1, y(0) - height, width - 2, height);
    if (bin % Math.ceil(64 / width)) return;
    plot.below(clock.length(2 ** bin * band.slot_s), (bin + 0.5) * width);
  });
}

showKeys("occupancy", [["occupancy", INK.someBusy], ["at most", INK.old]]);
showKeys("levels", LEVEL_LINES.map(([, name, colour]) => [name, colour, SOLID]));
