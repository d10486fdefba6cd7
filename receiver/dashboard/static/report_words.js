// The report's frequencies and doubts in words, each only as far as the source stated it.

const isFused = () => band.runs[0].source.startsWith("fusion of ");
const levelUnit = () => (band.surveyed || band.emulated || isFused() || band.level_offset_db !== null ? "dB" : "dBFS");
const hourName = (seconds) => utc(seconds).slice(11, 16);

function hertz(value, digits = 3) {
  if (value == null) return "–";
  const [size, name] = [[1e9, "GHz"], [1e6, "MHz"], [1e3, "kHz"]].find(([unit]) => Math.abs(value) >= unit) ?? [1, "Hz"];
  return `${Number((value / size).toPrecision(digits))} ${name}`;
}

const onAxis = (value) => axis.frequency(value);
const frequencyHead = (name) => (band.axis === "offset" ? "Offset" : name);
const channelRange = ({ first_channel: first, last_channel: last }) => (first === last ? `${first}` : `${first} to ${last}`);

// Where to put a link, and how busy the band is.
function answer() {
  const [best] = band.spans;
  const busy = band.occupancy === null ? "Too few channels had a call to say how busy the band is."
    : `The band is busy ${percent(band.occupancy)} of the time${band.table.occupancy.includes(null) ? ", where called" : ""}.`;
  const width = report.bandwidth_hz && hertz(report.bandwidth_hz);
  if (!best) return [`No ${width ? `span of ${width}` : "channel"} is known to be free. `, busy];
  const channels = `channel${best.first_channel === best.last_channel ? "" : "s"} ${channelRange(best)}`;
  const where = axis.inHertz ? `${onAxis((best.low_hz + best.high_hz) / 2)} (${channels})` : channels;
  return [`Best ${width ? `centre for ${width}` : "channel"}: `, element("b", where), `, free at least ${percent(Math.floor(1000 * best.free + 1e-6) / 1000)} of the time. `, busy];
}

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
