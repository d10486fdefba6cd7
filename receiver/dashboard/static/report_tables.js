// The report's tables. Each can be sorted, and saved as CSV of plain numbers.

const PAGE_ROWS = 256;

// Text that a spreadsheet would run as a formula gets an apostrophe in front.
function csvCell(value) {
  if (typeof value !== "string") return value == null ? "" : String(Number(value));
  return `"${value.replace(/(^|[;\t\r\n])(?=\s*[-=+@])/g, "$1'").replaceAll('"', '""')}"`;
}

// `table` gives the heads and the rows, once they are asked for.
function offerCsv(id, table) {
  byId(`${id}-csv`).onclick = () => {
    const [heads, rows] = table();
    const lines = [heads.join(","), ...rows.map((row) => row.map(csvCell).join(",")), ""];
    const link = element("a");
    link.href = URL.createObjectURL(new Blob([lines.join("\n")], { type: "text/csv" }));
    link.download = `${id}.csv`;
    link.click();
  };
}

// A column is [field, heading, format]. One without a heading or a value is saved, but not shown.
function showRecords(id, columns, records, onPick) {
  const filled = columns.filter(([field, head]) => head && records.some((record) => record[field] != null));
  let [order, shown] = [records, PAGE_ROWS];
  const sortBy = (field) => {
    const known = order.filter((record) => record[field] != null);
    const rising = known.every((record, at) => !at || known[at - 1][field] <= record[field]);
    known.sort((a, b) => (rising ? -1 : 1) * ((a[field] > b[field]) - (a[field] < b[field])));
    order = [...known, ...order.filter((record) => record[field] == null)];
    fill();
  };
  const fill = () => {
    const heads = filled.map(([field, head]) => Object.assign(element("button", head), { onclick: () => sortBy(field) }));
    const cells = (record) => filled.map(([field, , format]) => (record[field] == null ? "–" : format(record[field], record)));
    showTable(id, heads, order.slice(0, shown).map(cells)).forEach((row, index) => {
      if (onPick) Object.assign(row, { tabIndex: 0, onfocus: () => onPick(order[index]) });
    });
    byId(`${id}-more`).hidden = shown >= order.length;
  };
  byId(`${id}-more`).onclick = () => {
    shown *= 4;
    fill();
  };
  const fields = columns.map(([field]) => field);
  offerCsv(id, () => [fields, order.map((record) => fields.map((field) => record[field]))]);
  fill();
}

// Times as a column for CSV: dates where they are known, and never seconds that are not.
function timeField() {
  if (band.clock === "slots") return ["start_slot", slotsIn];
  return isDated() ? ["start", (seconds) => utc(seconds).replace(" ", "T") + (band.clock === "utc" ? "Z" : "")]
    : ["start_s", (seconds) => seconds];
}

function lengthColumn(records, name, head) {
  if (band.clock !== "slots") return [`${name}_s`, head, duration];
  for (const record of records) record[`${name}_slots`] = record[`${name}_s`] && slotsIn(record[`${name}_s`]);
  return [`${name}_slots`, `${head} (slots)`, count];
}

function showChannels() {
  const share = (value) => percent(value);
  const chance = (value) => fixed(value, 3);
  const records = band.table.channel.map((channel) => ({
    ...Object.fromEntries(Object.entries(band.table).map(([field, column]) => [field, column[channel]])),
    receiver_p00: band.model?.p00[channel],
    receiver_p10: band.model?.p10[channel],
  }));
  showRecords("channels", [
    ["channel", "Channel", String], ["frequency_hz", frequencyHead("Frequency"), onAxis],
    ["occupancy", "Occupancy", share], ["at_most", "At most", share], ["busiest_hour", "Busiest hour", share],
    ["called", "Called in", share], ["busy_calls", !band.direct && "Busy calls", share],
    ["threshold_db", "Threshold", decibels], ["noise_db", "Floor", decibels], ["min_db", "Min", decibels],
    ["median_db", "Median", decibels], ["mean_db", "Mean", decibels], ["p90_db", "90%", decibels],
    ["max_db", "Max", decibels], ["mean_idle_s", "Mean idle", duration], ["longest_idle_s", "Longest", duration],
    ["p00", "p00", chance], ["p10", "p10", chance],
    ["receiver_p00", !band.direct && "Receiver's p00", chance], ["receiver_p10", !band.direct && "Receiver's p10", chance],
  ], records, (record) => select(record.channel));
}

function showSpans() {
  const width = report.bandwidth_hz ? `of ${hertz(report.bandwidth_hz)}` : "of one channel; --bandwidth sets another width";
  byId("spans-of").textContent = band.spans.length ? width : `there is no free span ${width}`;
  const edges = axis.inHertz ? [["low_hz", "From", onAxis], ["high_hz", "To", onAxis]] : [];
  showRecords("spans", [
    ["first_channel", "Channels", (_, span) => channelRange(span)], ["last_channel"], ...edges,
    ["free", "Free at least", (value) => percent(value)], ["neighbours", "Neighbours", (value) => percent(value)],
    ["noise_db", "Floor", decibels], ["score", "Score", (value) => fixed(value, 2)],
  ], band.spans, (span) => select((span.first_channel + span.last_channel) >> 1));
}

function showEmissions() {
  byId("on-air").hidden = band.emulated;
  const [kept, all] = [band.emissions.length, band.emissions_in_all];
  byId("emissions-of").textContent = kept < all ? `the strongest ${count(kept)} of ${count(all)}` : count(all);
  const shared = (records) => [
    ["center_hz", frequencyHead("Centre"), onAxis], ["bandwidth_hz", "Bandwidth", (value) => hertz(value)],
    ["first_channel", "Channels", (_, record) => channelRange(record)], ["last_channel"],
    lengthColumn(records, "duration", "Length"), ["power_db", `Power (${levelUnit()})`, decibels],
    ["snr_db", "SNR (dB)", decibels], lengthColumn(records, "period", "Repeats every"),
  ];
  showRecords("sources", [
    ["source", "Source", String], ["count", "Emissions", count], ...shared(band.sources),
    lengthColumn(band.sources, "airtime", "On the air"),
  ], band.sources);
  const [field, time] = timeField();
  const records = band.emissions.map((each) => ({ ...each, [field]: time(each.start_s), cut: !each.final || null, clipped: each.clipped || null }));
  showRecords("emissions", [
    [field, "Start", (_, record) => moment(record.start_s)], ["id"], ["source", "Source", String],
    ...shared(records), ["clipped", "Clipped", () => "yes"], ["cut", "End not logged", () => "yes"],
  ], records);
}

function showRuns() {
  const statuses = Object.entries(band.statuses).map(([name, slots]) => `${count(slots)} ${name}`);
  byId("statuses").textContent = `Slots: ${statuses.join(", ")}.`;
  showRecords("runs", [
    ["source", "Source", String], ["number", "Run", String], ["id", "Id", (id) => id.slice(0, 8)], ["policy", "Policy", String],
    ["set_up", "Set up (UTC)", String], ["logged", "Slots", count], ["missing", "Missing", count],
    ["busy_calls", "Busy calls", (value) => percent(value)], ["events", "Events", count], ["late_slots", "Late", count],
    ["lost_samples", "Lost samples", count], ["max_latency_ms", "Worst latency", (ms) => duration(ms / 1000)],
    ["throughput", "Throughput", (value) => fixed(value, 2)], ["false_idle_rate", "False idles", (value) => percent(value, 3)],
    ["ended", "Ended", String],
  ], band.runs.map((run, index) => ({
    ...run, ...run.score, number: index + 1, missing: run.slots - run.logged, ended: run.error ?? run.ended,
    set_up: run.time_ns && utc(run.time_ns / 1e9).slice(0, 19),
    busy_calls: run.busy_calls + run.idle_calls ? run.busy_calls / (run.busy_calls + run.idle_calls) : null,
  })));
}

function offerSeries(id, series, field, labels) {
  byId(`${id}-csv`).hidden = !series;
  offerCsv(id, () => [
    [field, "band", ...band.table.channel.map((channel) => `channel_${channel}`)],
    labels.map((label, at) => [label, series.band[at], ...band.table.channel.map((channel) => shareAt(series, at, channel))]),
  ]);
}
