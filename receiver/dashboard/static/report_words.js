// Times, frequencies and doubts in words, each only as far as the source stated it.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const least = (values) => values.reduce((a, b) => (b === null ? a : Math.min(a, b)), Infinity);
const most = (values) => values.reduce((a, b) => (b === null ? a : Math.max(a, b)), -Infinity);
const isDated = () => band.clock === "utc" || band.clock === "local";
const zone = () => (band.clock === "utc" ? "UTC" : "by the survey's clock");
const levelUnit = () => (band.surveyed || band.emulated || band.level_offset_db !== null ? "dB" : "dBFS");
const decibels = (value) => fixed(value, 1);
const hourName = (seconds) => utc(seconds).slice(11, 16);
const slotsIn = (seconds) => Math.round(seconds / band.slot_s);

function lasting(seconds) {
  return band.clock === "slots" && seconds != null ? plural(slotsIn(seconds), "slot") : duration(seconds);
}

function moment(seconds) {
  if (band.clock === "slots") return `slot ${count(slotsIn(seconds))}`;
  if (isDated()) return utc(seconds).slice(0, band.slot_s < 1 ? 23 : 19);
  return `${fixed(seconds, Math.min(6, Math.max(0, Math.ceil(1 - Math.log10(band.slot_s)))))} s`;
}

// Short enough for an axis.
function tickTime(seconds) {
  const first = band.row_times_s[0];
  const lasts = most(band.row_times_s) - least(band.row_times_s);
  if (band.clock === "slots") return count(slotsIn(seconds));
  if (!isDated()) return duration(seconds);
  if (lasts < 60) return `+${duration(Math.max(0, seconds - first))}`;
  return lasts < 86400 ? utc(seconds).slice(11, 19) : `${utc(seconds).slice(5, 13)}h`;
}

function hertz(value, digits = 3) {
  if (value == null) return "–";
  const [size, name] = [[1e9, "GHz"], [1e6, "MHz"], [1e3, "kHz"]].find(([unit]) => Math.abs(value) >= unit) ?? [1, "Hz"];
  return `${Number((value / size).toPrecision(digits))} ${name}`;
}

const onAxis = (value) => (value == null ? "–" : `${fixed(value / axis.unit, axis.digits)} ${axis.unitName}`);
const frequencyHead = (name) => (band.axis === "offset" ? "Offset" : name);
const channelRange = ({ first_channel: first, last_channel: last }) => (first === last ? `${first}` : `${first} to ${last}`);

function thresholdWords() {
  const floors = band.table.noise_db;
  if (band.emulated) return "The signals and the noise are emulated, so no level here was measured.";
  if (band.threshold_db !== null) return `Busy means a level above ${band.threshold_db} ${levelUnit()}.`;
  if (least(floors) === Infinity) return band.surveyed ? "The table itself says what is busy." : "No noise floor was found.";
  const moved = band.floor_moved_db ? `moved by up to ${band.floor_moved_db} dB` : "held still";
  const range = [...new Set([least(floors), most(floors)].map(decibels))].join(" to ");
  const floor = `That is ${range} ${levelUnit()} over the band, and ${moved}.`;
  return band.margin_db === null
    ? `Busy means that a signal stood out from the noise floor. ${floor}`
    : `Busy means more than ${band.margin_db} dB above the noise floor. ${floor}`;
}

// Each is [text, whether it is a warning].
function trustLines() {
  const slots = (...statuses) => sum(statuses.map((status) => band.statuses[status] ?? 0));
  const logged = sum(band.runs.map((run) => run.logged));
  const all = sum(band.runs.map((run) => run.slots)) + band.gaps_s / band.slot_s;
  const lost = all - logged + slots("lost-samples", "invalid-samples");
  const shares = [slots("clipped") / all, lost / all, band.unknown / (logged * band.channels)];
  const [clipped, missing, unknown] = shares.map((share) => percent(share));
  const lines = [
    [`Clipped ${clipped} of the time, and lost ${missing}. Unknown: ${unknown} of all channels and slots.`, most(shares) > 0.1],
    [thresholdWords(), false],
    ...band.advice.map((text) => [`Advice: ${text}.`, true]),
    ...band.runs.filter((run) => run.error).map((run) => [`A run failed: ${run.error}`, true]),
  ];
  const note = (holds, text) => holds && lines.push([text, false]);
  const called = sum(band.table.called) / band.channels;
  note(!band.direct, `A channel had a call in ${percent(called, 0)} of slots on average, so occupancy is estimated `
    + "from a Markov chain. By interval and by hour it is a plain count, which can be too low.");
  note(band.level_offset_db, `Levels include an offset of ${band.level_offset_db} dB.`);
  note(band.clock === "local", "Times are as the survey wrote them, in a zone that it does not name.");
  note(band.clock === "offset" && !band.emulated, "No date is known, so times count from the start.");
  note(band.clock === "slots", "No times are known, so slots are counted.");
  note(band.axis === "offset" && !band.emulated, "No centre frequency is known, so frequencies are offsets.");
  note(band.axis === "channels", "No frequencies are known, so channels are counted.");
  note(report.damaged, `Skipped ${plural(report.damaged, "unreadable record")}.`);
  for (const text of report.notices) note(true, `Notice: ${text}.`);
  return lines;
}
