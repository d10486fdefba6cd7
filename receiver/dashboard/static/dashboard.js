// Fetches the latest messages, and draws them.

const POLL_MS = 100;
const BEST_CHANNELS = 8;
let watch = null;

function showAbout({ run, axis }) {
  const channels = run.frequencies_hz.length;
  const sensing = run.window ? `hopping, up to ${count(run.window)} in view`
    : run.branches < channels ? `${count(run.branches)} branches` : "direct detection";
  byId("about").textContent = [
    run.source + (run.emulated && run.source !== "emulator" ? ", emulated" : ""),
    `${plural(channels, "channel")}, ${axis.extent}`, sensing,
    `policy ${run.settings.policy}`, `${duration(run.slot_s)} slots`,
  ].join(" · ");
}

function drawTiles({ decision, health, summary, meanThroughput: [ours, rival] }) {
  const totals = summary ?? health;
  showTiles([
    [count(decision.slot), `slot, status ${decision.status}`],
    [`${count(decision.idle.length)} / ${count(decision.busy.length)}`, "idle / busy now"],
    decision.truth
      ? [`${fixed(ours, 1)} / ${fixed(rival, 1)}`, "throughput: this run / K-arm"]
      : [fixed(ours, 1), "idle calls a slot"],
    [duration(health && health.latency_ms / 1000), "slot latency"],
    [totals ? count(totals.late_slots) : "–", "late slots"],
    [totals ? count(totals.lost_samples) : "–", "lost samples"],
  ]);
}

function drawBeliefs({ axis, decision: { belief } }) {
  const plot = new Plot("beliefs");
  const y = plot.scale(0, 1);
  eachColumn(axis, plot, belief, (x, width, channel) =>
    plot.box(INK.idle, x, y(belief[channel]), width, y(0) - y(belief[channel])));
  axis.draw(plot);
}

function drawPowers(watch) {
  const { axis, power, noise, call, decision } = watch;
  const plot = new Plot("powers");
  const levels = [...power, ...noise].filter((level) => level !== null);
  axis.draw(plot);
  if (!levels.length) return plot.label("no power measured", plot.width / 2, plot.height / 2, "center");
  // The scale follows a fall only slowly, so that it does not jump with every burst.
  const [low, high] = watch.levels ?? [Infinity, -Infinity];
  watch.levels = [
    levels.reduce((a, b) => Math.min(a, b - 3), low + 0.05),
    levels.reduce((a, b) => Math.max(a, b), high - 0.05),
  ];
  const y = plot.scale(...watch.levels, (level) => `${rounded(level, 4)} dB`);
  const fresh = new Set(decision.sensed);
  eachColumn(axis, plot, power, (x, width, channel) => {
    const colour = [INK.unknown, INK.idle, INK.busy][call[channel]];
    const top = y(power[channel]);
    plot.box(colour, x, top, width, fresh.has(channel) ? plot.height - top : 2);
  });
  eachColumn(axis, plot, noise, (x, width, channel) =>
    plot.box(INK.white, x, y(noise[channel]) - 0.75, width, 1.5));
}

function drawBest(watch) {
  const rows = watch.best(BEST_CHANNELS).map((channel) => [
    channel, watch.axis.name(channel), percent(watch.decision.belief[channel]),
    watch.power[channel] === null ? "–" : `${fixed(watch.power[channel], 1)} dB`,
  ]);
  if (!rows.length) rows.push(["none idle", "", "", ""]);
  while (rows.length < BEST_CHANNELS) rows.push(["\u00a0", "", "", ""]);
  showTable("best", ["Channel", "Frequency", "Idle next", "Power"], rows);
}

function drawThroughput({ throughput, decision }) {
  const part = (index) => throughput.map((point) => point[index] / point[0]);
  const series = [[part(1), INK.lightIdle]];
  if (decision.truth) series.push([part(2), INK.someBusy, [4, 3]]);
  const title = byId("throughput-title");
  title.textContent = decision.truth ? "Throughput" : "Idle calls a slot";
  title.parentElement.lastElementChild.hidden = !decision.truth;
  drawLines("throughput", series, throughput.length,
    [duration(throughput[0][3] - decision.offset_s), "now"]);
}

function draw() {
  if (!watch?.decision) return;
  const { axis, rows, places, rowOffsets, slotsARow, skipped, latency } = watch;
  byId("row-length").textContent = `newest on top, ${plural(slotsARow, "slot")} a row`
    + (skipped ? `; ${count(skipped)} not drawn` : "");
  drawTiles(watch);
  drawWaterfall(axis, rows, places, (row) => (row ? duration(rowOffsets[row] - rowOffsets[0]) : "now"));
  drawBeliefs(watch);
  drawPowers(watch);
  drawBest(watch);
  drawThroughput(watch);
  const lasts = Math.max(latency.length - 1, 1) * Math.max(1, watch.run.slot_s);
  drawHealth(latency, latency.length, [duration(-lasts), "now"]);
}

function describe(channel, down) {
  if (!watch.decision) return [];
  const row = watch.rows[Math.floor(down * watch.places)];
  return [
    ...(row ? [shadeName(row[channel])] : []),
    `idle next: ${percent(watch.decision.belief[channel])}`,
    `power ${fixed(watch.power[channel], 1)} dB, noise ${fixed(watch.noise[channel], 1)} dB`,
  ];
}

function stateText(connected, silentMs) {
  const { summary, health, run } = watch ?? {};
  if (summary) return `ended: ${summary.error ?? summary.ended}`;
  if (!connected) return "disconnected";
  if (!run) return "waiting for a run";
  if (silentMs > 2000 + 2000 * run.slot_s) return `silent for ${Math.round(silentMs / 1000)} s`;
  return health && health.device !== "none" ? `live, device ${health.device}` : "live";
}

async function follow() {
  let [mark, heardMs] = ["-0", performance.now()];
  for (;;) {
    const reply = await fetch(`messages?after=${mark}`).catch(() => null);
    const text = reply?.ok ? await reply.text().catch(() => null) : null;
    if (text !== null) {
      mark = reply.headers.get("Mark");
      const messages = text.split("\n").filter(Boolean).map((line) => JSON.parse(line));
      for (const message of messages) {
        if (message.type === "run") showAbout((watch = new Watch(message)));
        else watch?.take(message);
      }
      if (messages.length) {
        heardMs = performance.now();
        draw();
      }
    }
    const state = stateText(text !== null, performance.now() - heardMs);
    byId("state").textContent = state;
    document.querySelector("main").classList.toggle("stale", !/^(live|ended)/.test(state));
    await new Promise((resolve) => setTimeout(resolve, text === null ? 5 * POLL_MS : POLL_MS));
  }
}

addKeys("powers", [["idle", INK.idle], ["busy", INK.busy], ["unknown", INK.unknown],
  ["noise floor", INK.white, SOLID]]);
addKeys("throughput", [["this run", INK.lightIdle, SOLID], ["K-arm", dashed(INK.someBusy), SOLID]]);
makeExplorable(["waterfall", "beliefs", "powers"], () => watch?.axis, describe, draw);
follow();
