// Draws a report from the totals that are stored in its page.

const report = JSON.parse(byId("report").textContent);
let band, axis, selected;

function select(channel) {
  selected = channel;
  byId("whole-band").hidden = channel === null;
  drawTimes();
  drawPeriods();
}

function draw() {
  if (!band) return;
  showWaterfallKeys();
  drawReportWaterfall();
  drawOccupancy();
  drawLevels();
  select(selected);
  byId("latency").hidden = band.health.length < 2;
  for (const key of byId("latency").previousElementSibling.querySelectorAll(".key")) {
    key.hidden = byId("latency").hidden;
  }
  drawHealth(band.health, band.health.length, ["start", "end"]);
}

async function inflate(base64, Kind = Uint8Array) {
  const packed = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  return new Kind(await new Response(stream).arrayBuffer());
}

async function unpack(stored) {
  const series = async (some) => some && { ...some, channels: await inflate(some.channels, Uint16Array) };
  return {
    ...stored,
    shades: await inflate(stored.shades),
    levels: stored.levels && { ...stored.levels, steps: await inflate(stored.levels.steps) },
    intervals: await series(stored.intervals),
    hours: await series(stored.hours),
  };
}

const axisOf = (some) => new Axis(some.frequencies_hz, some.channels, some.lone_width_hz);

function about(some) {
  const extent = axisOf(some).extent + (some.axis === "offset" ? " from the centre" : "");
  const slots = some.clock === "slots" ? "" : ` · ${duration(some.slot_s)} slots`;
  return `${plural(some.channels, "channel")}, ${extent}${slots}`;
}

function showSummary() {
  const logged = sum(band.runs.map((run) => run.logged));
  const [best] = band.spans;
  const hour = band.busy_hour;
  const lasts = band.clock === "slots" ? "" : `, ${duration(logged * band.slot_s)}`;
  const from = isDated() ? [`from ${utc(band.row_times_s[0]).slice(0, 19)} ${zone()}`] : [];
  byId("about").textContent = [...(report.bands.length > 1 ? [] : [about(band)]), ...from].join(" · ");
  byId("row-length").textContent = `oldest on top, ${plural(band.slots_a_row, "slot")} a row`;
  showTiles([
    [count(logged), `slots in ${plural(band.runs.length, "run")}${lasts}`],
    [percent(band.occupancy), band.table.occupancy.includes(null) ? "band occupancy, where called" : "band occupancy"],
    ...(hour ? [[`${hourName(hour.start_s)} to ${hourName(hour.start_s + 3600)}`, `busy hour, at ${percent(hour.occupancy)}`]] : []),
    [!best ? "–" : axis.inHertz ? onAxis((best.low_hz + best.high_hz) / 2) : `channel ${best.first_channel}`,
      report.bandwidth_hz ? `best centre for ${hertz(report.bandwidth_hz)}` : "best channel"],
    ...(band.emulated ? [] : [[count(band.emissions_in_all), "emissions"]]),
  ]);
  byId("trust").replaceChildren(...trustLines().map(([text, warns]) => (
    Object.assign(element("li", text), { className: warns ? "warning" : "" }))));
}

async function show(index) {
  band = await unpack(report.bands[index]);
  [axis, selected, band.layout] = [axisOf(band), null, layOutRows()];
  byId("layers").value = band.emulated ? "calls" : "both";
  showSummary();
  showSpans();
  showChannels();
  showEmissions();
  showRuns();
  const [field, time] = timeField();
  offerSeries("intervals", band.intervals, field, band.interval_starts_s.map(time));
  offerSeries("hours", band.hours, "hour", HOURS);
  draw();
}

function describe(channel, down) {
  const { occupancy, at_most: atMost } = band.table;
  return [...describeCell(channel, down), `occupancy ${percent(occupancy[channel])}, at most ${percent(atMost[channel])}`];
}

makeExplorable(["waterfall", "occupancy", "levels"], () => axis, describe, draw);
byId("band").append(...report.bands.map((some) => element("option", `${about(some)} · run ${some.runs[0].id.slice(0, 8)}`)));
byId("band").hidden = report.bands.length === 1;
byId("band").onchange = (event) => show(event.target.selectedIndex);
byId("layers").onchange = draw;
byId("whole-band").onclick = () => select(null);
show(0);
