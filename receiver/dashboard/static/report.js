// Draws a report from the totals that are stored in its page.

// A gap in time is drawn to scale, but no longer than this share of the logged time.
const LONGEST_GAP = 0.08;
const report = JSON.parse(byId("report").textContent);
let band, axis, clock, tables;

const explorer = new Explorer({ draw, describe, weight: (channel) => band.table.occupancy[channel] });

function draw() {
  drawOccupancy();
  drawLevels();
  drawTimes();
  drawPeriods();
  byId("latency").hidden = byId("latency-keys").hidden = band.health.length < 2;
  drawHealth(band.health, ["start", "end"]);
  for (const table of tables) table.refresh();
}

function describe(channel) {
  const { occupancy, at_most: atMost, noise_db: floors, max_db: maxima } = band.table;
  const levels = [["Highest", maxima[channel]], ["floor", floors[channel]]].filter(([, level]) => level !== null);
  return [
    `Occupancy ${percent(occupancy[channel])}, at most ${percent(atMost[channel])}; granted ${percent(band.granted[channel])}`,
    levels.map(([name, level]) => `${name} ${decibels(level)} ${levelUnit()}`).join(", "),
  ].filter(Boolean);
}

async function inflate(base64, Kind = Uint8Array) {
  const packed = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  return new Kind(await new Response(stream).arrayBuffer());
}

async function unpack(stored) {
  const series = async (some) => some && { ...some, channels: await inflate(some.channels, Uint16Array) };
  const shades = await inflate(stored.shades);
  return {
    ...stored, shades,
    number: report.bands.indexOf(stored),
    levels: stored.levels ? await inflate(stored.levels, Int16Array) : new Int16Array(shades.length).fill(NO_LEVEL),
    grants: await inflate(stored.grants),
    intervals: await series(stored.intervals),
    hours: await series(stored.hours),
  };
}

function timelineOf({ row_times_s: starts, row_statuses: slotsByStatus, channels }) {
  const timeline = new Timeline(clock, band.surveyed);
  const rows = starts.flatMap((startS, number) => {
    const statuses = Object.fromEntries(
      Object.entries(slotsByStatus).map(([status, slots]) => [status, slots[number]]).filter(([, slots]) => slots));
    const cells = ["shades", "levels", "grants"].map((name) => [name, band[name].subarray(number * channels, (number + 1) * channels)]);
    return startS === null ? [] : [{ number, startS, statuses, slots: sum(Object.values(statuses)), ...Object.fromEntries(cells) }];
  });
  const loggedS = sum(rows.map((row) => row.slots)) * band.slot_s;
  const gapsS = rows.map((row, index) => timeline.gapBetween(rows[index - 1], row));
  let longestS = Math.max(LONGEST_GAP * loggedS, band.slot_s);
  // However many gaps there are, the rows keep a quarter of the height.
  while (sum(gapsS.map((gapS) => Math.min(gapS, longestS))) > 3 * loggedS) longestS /= 2;
  for (const row of rows) timeline.add(row, longestS);
  timeline.span.shortest *= band.slots_a_row;
  return timeline;
}

function runMarks({ rows }) {
  return band.runs.length === 1 ? [] : band.runs.flatMap((run, index) => {
    const row = rows.find(({ number }) => number === Math.floor(run.first_place / band.slots_a_row));
    return run.logged && row ? [[row.from, `run ${index + 1}`]] : [];
  });
}

const axisOf = (some) => new Axis(some.frequencies_hz, some.channels, some.lone_width_hz);

// With several bands, the number is that of the `band` column of `--out FILE.csv`.
function bandName(some, number) {
  const extent = axisOf(some).extent + (some.axis === "offset" ? " from the centre" : "");
  const several = report.bands.length > 1;
  return [
    `${several ? `Band ${number}: ` : ""}${plural(some.channels, "channel")}, ${extent}`,
    some.clock !== "slots" && `${duration(some.slot_s)} slots`,
    several && some.threshold_db !== null && `threshold ${some.threshold_db} dB`,
    several && some.runs[0].source,
  ].filter(Boolean).join(" · ");
}

function showSummary() {
  const logged = sum(band.runs.map((run) => run.logged));
  const hour = band.busy_hour;
  const lasts = band.clock === "slots" ? "" : `, ${duration(logged * band.slot_s)}`;
  const from = clock.dated ? ` · from ${utc(band.row_times_s[0]).slice(0, 19)} ${clock.zone}` : "";
  byId("about").textContent = bandName(band, band.number) + from;
  byId("answer").replaceChildren(...answer());
  showTiles([
    [count(logged), `slots in ${plural(band.runs.length, "run")}${lasts}`],
    [percent(sum(band.granted) / band.channels), "of channels and slots granted"],
    ...(hour ? [[`${hourName(hour.start_s)} to ${hourName(hour.start_s + 3600)}`, `busy hour, at ${percent(hour.occupancy)}`]] : []),
    ...(band.emulated ? [] : [[count(band.emissions_in_all), "emissions"]]),
  ]);
  byId("trust").replaceChildren(...trustLines().map(([text, warns]) => classed(warns ? "warning" : "", element("li", text))));
}

async function show(number) {
  const unpacked = await unpack(report.bands[number]);
  if (number !== byId("band").selectedIndex) return;
  band = unpacked;
  [axis, clock] = [axisOf(band), new Clock(band.clock, band.slot_s, band.file_start_s)];
  const timeline = timelineOf(band);
  explorer.open({ axis, timeline, newestOnTop: false, unit: levelUnit(), marks: runMarks(timeline) });
  showSummary();
  tables = [showSpans(), showChannels(), ...showEmissions(), showRuns()];
  const [field, time] = timeField();
  offerSeries("intervals", band.intervals, field, band.interval_starts_s.map(time));
  offerSeries("hours", band.hours, "hour", HOURS);
  explorer.draw();
}

byId("band").append(...report.bands.map((some, number) => element("option", bandName(some, number))));
byId("band").hidden = report.bands.length === 1;
byId("band").onchange = (event) => show(event.target.selectedIndex);
redrawWithPage(() => explorer.draw());
show(0);
