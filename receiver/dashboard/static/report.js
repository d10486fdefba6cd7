// Draws a report from the totals that are stored in its page.

const report = JSON.parse(byId("report").textContent);
const PAGE_ROWS = 256;
let band, axis, rows, selected, order, shown;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const calls = (channel) => band.idle_calls[channel] + band.busy_calls[channel];
const busyShare = (channel) => (calls(channel) ? band.busy_calls[channel] / calls(channel) : null);

// No mean can be given for periods of which none was seen to end.
function meanIdle(channel) {
  if (!band.idle_calls[channel] || !band.busy_calls[channel]) return null;
  return band.slot_s * Math.min(band.span, 1 / (1 - band.p00[channel]));
}

const chance = (value) => fixed(value, 3);
const COLUMNS = {
  "Channel": [(channel) => channel, String],
  "Frequency": [(channel) => channel, (channel) => axis.name(channel)],
  "Occupancy": [(channel) => band.occupancy[channel], percent],
  "At most": [(channel) => band.at_most[channel], percent],
  "Busy calls": [busyShare, percent],
  "Called in": [(channel) => calls(channel) / band.span, percent],
  "Mean idle": [meanIdle, duration],
  "Longest seen": [(channel) => band.longest_stretch[channel] * band.slot_s, duration],
  "p00": [(channel) => (band.idle_calls[channel] ? band.p00[channel] : null), chance],
  "p10": [(channel) => (band.busy_calls[channel] ? band.p10[channel] : null), chance],
  "Receiver's p00": [(channel) => band.model?.p00[channel], chance],
  "Receiver's p10": [(channel) => band.model?.p10[channel], chance],
};

function showChannels(id, names, channels, head = (name) => name) {
  const cells = (channel) => names.map((name) => COLUMNS[name][1](COLUMNS[name][0](channel)));
  showTable(id, names.map(head), channels.map(cells)).forEach((row, index) => {
    row.tabIndex = 0;
    row.onfocus = () => drawPeriods(channels[index]);
  });
}

function showAllChannels() {
  showChannels("channels", Object.keys(COLUMNS), order.slice(0, shown), (name) => {
    const button = element("button", name);
    button.onclick = () => {
      const value = COLUMNS[name][0];
      const known = order.filter((channel) => value(channel) != null);
      const rising = known.every((channel, at) => !at || value(known[at - 1]) <= value(channel));
      known.sort((a, b) => (rising ? -1 : 1) * (value(a) - value(b)));
      order = [...known, ...order.filter((channel) => value(channel) == null)];
      showAllChannels();
    };
    return button;
  });
  byId("more").hidden = shown >= order.length;
}

function drawOccupancy() {
  const plot = new Plot("occupancy");
  const highest = band.at_most.reduce((a, b) => Math.max(a, b), 0.01);
  const y = plot.scale(0, highest, (share) => `${rounded(100 * share, 3)}%`);
  eachColumn(axis, plot, band.occupancy, (x, width, channel) => {
    const bar = (colour, share) => plot.box(colour, x, y(share), width, y(0) - y(share));
    bar(DOUBT, band.at_most[channel]);
    bar(INK.someBusy, band.occupancy[channel]);
    plot.box(INK.white, x, y(busyShare(channel)) - 1, width, 2);
  });
  axis.draw(plot);
}

function drawPeriods(channel) {
  selected = channel;
  byId("periods-of").textContent = channel === null ? "all channels" : `channel ${channel}`;
  byId("all-periods").hidden = channel === null;
  const counts = band.stretches[channel]
    ?? band.stretches[0].map((_, bin) => sum(band.stretches.map((own) => own[bin])));
  const plot = new Plot("periods");
  const compact = new Intl.NumberFormat("en-US", { notation: "compact" });
  const y = plot.scale(0, Math.max(4, ...counts), compact.format);
  const width = plot.width / Math.max(counts.length, 4);
  counts.forEach((periods, bin) => {
    const height = periods ? Math.max(2, y(0) - y(periods)) : 0;
    plot.box(INK.idle, bin * width + 1, y(0) - height, width - 2, height);
    if (bin % Math.ceil(58 / width)) return;
    plot.below(duration(2 ** bin * band.slot_s), (bin + 0.5) * width);
  });
}

function rowTime(row) {
  const seconds = band.row_times_s[row];
  if (seconds === null) return "";
  const lasts = band.row_times_s.at(-1) - band.row_times_s[0];
  if (band.runs.length === 1 && lasts < 60) return duration(seconds - band.row_times_s[0]);
  return lasts < 86400 ? utc(seconds).slice(11, 19) : `${utc(seconds).slice(5, 13)}h`;
}

function draw() {
  if (!rows) return;
  drawWaterfall(axis, rows, rows.length, rowTime);
  drawOccupancy();
  drawPeriods(selected);
  byId("latency").hidden = !band.health.length;
  for (const key of byId("latency").previousElementSibling.querySelectorAll(".key")) {
    key.hidden = !band.health.length;
  }
  drawHealth(band.health, band.health.length, ["start", "end"]);
}

function showHealth() {
  const statuses = Object.entries(band.statuses).map(([name, slots]) => `${count(slots)} ${name}`);
  const damaged = report.damaged ? ` Skipped ${plural(report.damaged, "unreadable record")}.` : "";
  byId("statuses").textContent = `Slots: ${statuses.join(", ")}.${damaged}`;
  const heads = ["Source", "Policy", "Began (UTC)", "Slots", "Missing", "Events", "Late",
    "Lost samples", "Worst latency", "Throughput", "False idles", "Ended"];
  showTable("runs", heads, band.runs.map((run) => [
    run.source, run.policy, run.logged ? utc(run.first_time_ns / 1e9).slice(0, 19) : "–",
    ...[run.logged, run.slots - run.logged, run.events, run.late_slots, run.lost_samples].map(count),
    duration(run.max_latency_ms && run.max_latency_ms / 1000), fixed(run.score?.throughput, 2),
    percent(run.score?.false_idle_rate, 3), run.error ?? run.ended,
  ]));
}

async function inflate(base64) {
  const packed = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const axisOf = (some) => new Axis(some.frequencies_hz, some.channels, some.lone_width_hz);
const about = (some) =>
  `${plural(some.channels, "channel")}, ${axisOf(some).extent} · ${duration(some.slot_s)} slots`;

async function show(index) {
  const shades = await inflate(report.bands[index].shades);
  band = report.bands[index];
  axis = axisOf(band);
  rows = band.row_times_s.map((_, row) => shades.subarray(row * band.channels, (row + 1) * band.channels));
  [selected, order, shown] = [null, [...band.occupancy.keys()], PAGE_ROWS];
  const total = (part) => sum(band.runs.map(part));
  const measured = band.occupancy.filter((share) => share !== null);
  const logged = total((run) => run.logged);
  byId("about").textContent = `${report.bands.length > 1 ? "" : `${about(band)} · `}from `
    + `${utc(band.row_times_s[0]).slice(0, 19)} UTC`;
  byId("row-length").textContent = `oldest on top, ${plural(band.slots_a_row, "slot")} a row`;
  showTiles([
    [count(logged), `slots in ${plural(band.runs.length, "run")}, ${duration(logged * band.slot_s)}`],
    [percent(measured.length ? sum(measured) / measured.length : null),
      measured.length < band.channels ? "mean occupancy, where called" : "mean occupancy"],
    [band.ranking.length ? axis.name(band.ranking[0]) : "–", "quietest channel"],
    [count(total((run) => run.slots) - logged), "slots missing from the log"],
    [count(total((run) => run.late_slots)), "late slots"],
    [count(total((run) => run.lost_samples)), "lost samples"],
  ]);
  const names = ["Channel", "Frequency", "Occupancy", "At most", "Called in", "Mean idle"];
  showChannels("quietest", names, band.ranking.slice(0, 10));
  showAllChannels();
  showHealth();
  draw();
}

function describe(channel, down) {
  const row = Math.floor(down * rows.length);
  const when = band.row_times_s[row] == null ? "not logged" : utc(band.row_times_s[row]);
  return [
    ...(rows[row] ? [`${when}: ${shadeName(rows[row][channel])}`] : []),
    `occupancy ${percent(band.occupancy[channel])}, at most ${percent(band.at_most[channel])}`,
  ];
}

const DOUBT = "#4a5260";
addKeys("occupancy", [["estimate", INK.someBusy], ["at most", DOUBT], ["share of busy calls", INK.white, SOLID]]);
makeExplorable(["waterfall", "occupancy"], () => axis, describe, draw);
byId("band").append(...report.bands.map((some) => element("option", about(some))));
byId("band").hidden = report.bands.length === 1;
byId("band").onchange = (event) => show(event.target.selectedIndex);
byId("all-periods").onclick = () => drawPeriods(null);
byId("more").onclick = () => {
  shown *= 4;
  showAllChannels();
};
show(0);
