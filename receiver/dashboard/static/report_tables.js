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
    link.download = `${byId("name").textContent}${report.bands.length > 1 ? `-band${band.number}` : ""}-${id}.csv`;
    link.click();
  };
}

// A column is [field, heading, format]. One without a heading or a value is saved, but not shown.
// `channelOf` gives the channel that a record selects.
class Table {
  constructor(id, columns, records, channelOf) {
    Object.assign(this, { id, records, channelOf, shown: PAGE_ROWS, body: element("tbody") });
    this.columns = columns.filter(([field, head]) => head && records.some((record) => record[field] != null));
    this.heads = this.columns.map(([field, head], index) => (
      element("th", Object.assign(element("button", head), { onclick: () => this.sort(field, this.heads[index]) }))));
    byId(id).replaceChildren(element("thead", element("tr", ...this.heads)), this.body);
    byId(id).parentElement.hidden = !records.length;
    byId(`${id}-more`).onclick = () => {
      this.shown *= 4;
      this.fill();
    };
    const fields = columns.map(([field]) => field);
    offerCsv(id, () => [fields, this.records.map((record) => fields.map((field) => record[field]))]);
    this.fill();
  }

  // Rising at first, then each way in turn. Empty cells come last.
  sort(field, head) {
    const sign = head.ariaSort === "ascending" ? -1 : 1;
    for (const other of this.heads) other.ariaSort = other !== head ? null : sign > 0 ? "ascending" : "descending";
    this.records = this.records.toSorted(({ [field]: a }, { [field]: b }) => (
      (a == null) - (b == null) || sign * ((a > b) - (a < b))));
    this.fill();
  }

  get rowsWanted() {
    return isPrinting() ? this.records.length : Math.min(this.shown, this.records.length);
  }

  fill() {
    this.body.replaceChildren();
    for (const record of this.records.slice(0, this.rowsWanted)) {
      const cells = this.columns.map(([field, , format]) => (record[field] == null ? "–" : format(record[field], record)));
      const row = this.body.appendChild(element("tr", ...cells.map((cell) => element("td", cell))));
      if (this.channelOf) this.makeSelectable(row, this.channelOf(record));
    }
    byId(`${this.id}-more`).hidden = this.shown >= this.records.length;
    setText(byId(`${this.id}-more`), `Show more than ${count(this.shown)} of ${count(this.records.length)}`);
    this.refresh();
  }

  // The rows are one stop for Tab, and the arrows move among them.
  makeSelectable(row, channel) {
    row.tabIndex = row.previousSibling ? -1 : 0;
    row.onclick = () => {
      explorer.select(channel);
      explorer.draw();
    };
    row.onkeydown = (event) => {
      const next = { ArrowUp: row.previousSibling, ArrowDown: row.nextSibling, Enter: row, " ": row }[event.key];
      if (!next) return;
      event.preventDefault();
      next.focus();
      next.onclick();
    };
  }

  refresh() {
    if (this.body.rows.length !== this.rowsWanted) return this.fill();
    if (!this.channelOf) return;
    [...this.body.rows].forEach((row, index) => {
      row.ariaCurrent = this.channelOf(this.records[index]) === explorer.channel ? "true" : null;
    });
  }
}

// Times as a column for CSV: dates where they are known, and never seconds that are not.
function timeField() {
  if (band.clock === "slots") return ["start_slot", (seconds) => clock.slots(seconds)];
  return clock.dated ? ["start", (seconds) => utc(seconds).replace(" ", "T") + (band.clock === "utc" ? "Z" : "")]
    : ["start_s", (seconds) => seconds];
}

function lengthColumn(records, name, head) {
  if (band.clock !== "slots") return [`${name}_s`, head, duration];
  for (const record of records) record[`${name}_slots`] = record[`${name}_s`] && clock.slots(record[`${name}_s`]);
  return [`${name}_slots`, `${head} (slots)`, count];
}

const middleChannel = ({ first_channel: first, last_channel: last }) => clamp((first + last) >> 1, 0, band.channels - 1);

function showChannels() {
  const share = (value) => percent(value);
  const chance = (value) => fixed(value, 3);
  const records = band.table.channel.map((channel) => ({
    ...Object.fromEntries(Object.entries(band.table).map(([field, column]) => [field, column[channel]])),
    granted: band.granted[channel],
    receiver_p00: band.model?.p00[channel],
    receiver_p10: band.model?.p10[channel],
  }));
  return new Table("channels", [
    ["channel", "Channel", String], ["frequency_hz", frequencyHead("Frequency"), onAxis],
    ["occupancy", "Occupancy", share], ["at_most", "At most", share], ["busiest_hour", "Busiest hour", share],
    ["granted", "Granted", share], ["called", "Called in", share], ["busy_calls", !band.direct && "Busy calls", share],
    ["threshold_db", "Threshold", decibels], ["noise_db", "Floor", decibels], ["min_db", "Min", decibels],
    ["median_db", "Median", decibels], ["mean_db", "Mean", decibels], ["p90_db", "90%", decibels],
    ["max_db", "Max", decibels], ["mean_idle_s", "Mean idle", duration], ["longest_idle_s", "Longest", duration],
    ["p00", "p00", chance], ["p10", "p10", chance],
    ["receiver_p00", !band.direct && "Receiver's p00", chance], ["receiver_p10", !band.direct && "Receiver's p10", chance],
  ], records, (record) => record.channel);
}

function showSpans() {
  const width = report.bandwidth_hz ? `of ${hertz(report.bandwidth_hz)}` : "of one channel; --bandwidth sets another width";
  byId("spans-of").textContent = band.spans.length ? width : `there is no free span ${width}`;
  const edges = axis.inHertz ? [["low_hz", "From", onAxis], ["high_hz", "To", onAxis]] : [];
  return new Table("spans", [
    ["first_channel", "Channels", (_, span) => channelRange(span)], ["last_channel"], ...edges,
    ["free", "Free at least", (value) => percent(value)], ["neighbours", "Neighbours", (value) => percent(value)],
    ["noise_db", "Floor", decibels], ["score", "Score", (value) => fixed(value, 2)],
  ], band.spans, middleChannel);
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
  const sources = new Table("sources", [
    ["source", "Source", String], ["count", "Emissions", count], ...shared(band.sources),
    lengthColumn(band.sources, "airtime", "On the air"),
  ], band.sources, middleChannel);
  const [field, time] = timeField();
  const records = band.emissions.map((each) => ({ ...each, [field]: time(each.start_s), cut: !each.final || null, clipped: each.clipped || null }));
  const emissions = new Table("emissions", [
    [field, "Start", (_, record) => clock.moment(record.start_s)], ["id"], ["source", "Source", String],
    ...shared(records), ["clipped", "Clipped", () => "yes"], ["cut", "End not logged", () => "yes"],
  ], records, middleChannel);
  return [sources, emissions];
}

function showRuns() {
  const statuses = Object.entries(band.statuses).map(([name, slots]) => `${count(slots)} ${name}`);
  byId("statuses").textContent = `Slots: ${statuses.join(", ")}.`;
  return new Table("runs", [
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
  offerCsv(id, () => [
    [field, "band", ...band.table.channel.map((channel) => `channel_${channel}`)],
    labels.map((label, at) => [label, series.band[at], ...band.table.channel.map((channel) => shareAt(series, at, channel))]),
  ]);
}
