// Fetches the latest messages, and shows them.

const POLL_MS = 100;
// `moment` is what the Power and Belief plots show. `heardMs` is when the last decision was made.
let [watch, moment, heardMs] = [null, null, 0];
// Why nothing can come, or null.
let outage = "waiting for a run";

const explorer = new Explorer({
  draw, describe,
  weight: (channel) => (moment?.channels[channel].fresh ? moment.channels[channel].shade : 0),
  onPause: showState,
});
const best = new BestChannels((channel) => {
  explorer.select(channel);
  explorer.draw();
});

function begin(run, kind) {
  [watch, moment] = [new Watch(run, kind), null];
  const channels = run.frequencies_hz.length;
  const sensing = run.window ? `hopping, up to ${count(run.window)} in view`
    : run.branches < channels ? `${count(run.branches)} branches` : "direct detection";
  byId("about").textContent = [
    run.source + (run.emulated && run.source !== "emulator" ? ", emulated" : ""),
    `${plural(channels, "channel")}, ${watch.axis.extent}`, sensing,
    run.settings.policy && `policy ${run.settings.policy}`, run.clock !== "slots" && `${duration(run.slot_s)} slots`,
  ].filter(Boolean).join(" · ");
  for (const canvas of document.querySelectorAll("canvas")) new Plot(canvas.id);
  for (const id of ["tiles", "grants", "powers-of"]) byId(id).replaceChildren();
  best.clear("");
  explorer.open(watch);
}

// The whole run comes into view, unless the user is looking at a part of it.
function end(summary) {
  watch.take(summary);
  watch.liveLength = null;
  watch.timeline.span.low = 0;
  if (explorer.paused) watch.timeline.span.move(0);
  else watch.timeline.span.showWhole();
  explorer.paused = false;
}

function drawTiles({ decision, health, summary, skipped, timeline, meanThroughput: [ours, rival] }) {
  const totals = summary ?? health;
  // One slot passes too quickly to be read, and most slots of a troubled run may be ok.
  const statuses = summary?.statuses ?? countStatuses(recentRows(watch));
  const [trouble] = troubleOf(statuses);
  const share = trouble && statuses[trouble] / sum(Object.values(statuses));
  showTiles([
    [trouble ?? "ok", trouble ? `status of ${someShare(share)} of ${summary ? "" : "recent "}slots` : "status", share > 0.05],
    [`${count(decision.idle.length)} / ${count(decision.busy.length)}`, "idle / busy"],
    [count(decision.granted?.length ?? 0), "granted"],
    decision.truth
      ? [`${fixed(ours, 1)} / ${fixed(rival, 1)}`, "throughput / K-arm"]
      : [fixed(ours, 1), "idle calls a slot"],
    [count(decision.slot + 1), skipped ? `slots, ${count(skipped)} not received` : "slots"],
    [totals ? `${count(totals.late_slots)} / ${count(totals.lost_samples)}` : "–", "late slots / lost samples"],
  ]);
  setText(byId("grants"), totals?.grants ? grantWords(totals.grants, timeline.clock) : "");
}

function grantWords({ grant_s, promised_rate, seen_rate, least_risk, per_slot }, clock) {
  const terms = `Grants last ${clock.length(grant_s)}, at a risk of up to ${rounded(100 * promised_rate, 3)}%.`;
  if (per_slot) return seen_rate === null ? terms : `${terms} So far ${percent(seen_rate, 2)} collided.`;
  return `${terms} None was safe enough${least_risk === null ? "" : `; the least risk on offer is ${percent(least_risk)}`}.`;
}

function draw() {
  if (!watch.decision) return;
  if (!explorer.paused || !moment) moment = watch.moment;
  setText(byId("powers-of"), `${watch.unit}, at ${watch.timeline.clock.moment(moment.startS)}`);
  drawTiles(watch);
  drawPowers(watch, moment.channels);
  drawBeliefs(watch, moment.channels);
  drawTrends(watch);
}

function describe(channel) {
  if (!moment) return [];
  const { fresh, ageS, shade, power, noise, belief, risk } = moment.channels[channel];
  const { unit, timeline: { clock } } = watch;
  const isPresent = !explorer.paused && !watch.summary && !isStale();
  const when = isPresent ? "Now" : `${explorer.paused ? "Paused" : "Last slot,"} at ${clock.moment(moment.startS)}`;
  const facts = [
    shadeName(shade), power !== null && `${decibels(power)} ${unit}`, noise !== null && `floor ${decibels(noise)} ${unit}`,
  ].filter(Boolean).join(", ");
  return [
    fresh ? `${when}: ${facts}` : `${when}: not sensed${shade ? `; ${clock.length(ageS)} earlier ${facts}` : " yet"}`,
    `Idle next: ${percent(belief)}${risk === undefined ? "" : `; granted at a risk of ${percent(risk, 2)}`}`,
  ];
}

const silentMs = () => performance.now() - heardMs;
const isStale = () => !watch?.summary && (outage !== null || silentMs() > 2000 + 2000 * watch.run.slot_s);

function stateText() {
  const { summary, health } = watch ?? {};
  if (summary) return `ended: ${summary.error ?? summary.ended}`;
  if (outage) return outage;
  const state = isStale() ? `silent for ${Math.round(silentMs() / 1000)} s`
    : !watch.decision ? "waiting for a slot" : explorer.paused ? "paused" : "live";
  const device = health && health.device !== "none" ? [`device ${health.device}`] : [];
  const missing = (health?.receivers ?? []).filter((each) => each.state !== "ok").map((each) => `${each.name} ${each.state}`);
  return [state, ...device, ...missing].join(", ");
}

// This runs on a timer, since a suspended receiver takes a request and never answers it.
function showState() {
  const stale = isStale();
  setText(byId("state"), stateText());
  if (stale) best.clear(watch ? "none, without fresh slots" : "");
  else if (watch.decision) best.show(watch, explorer.paused);
  if (stale !== document.body.classList.contains("stale")) {
    document.body.classList.toggle("stale", stale);
    explorer.draw();
  }
}

async function follow() {
  for (let mark = "-0"; ;) {
    const reply = await fetch(`messages?after=${mark}`).catch(() => null);
    const text = reply?.ok ? await reply.text().catch(() => null) : null;
    // A server that has no run yet has no id in its mark.
    outage = text === null ? "disconnected" : reply.headers.get("Mark").startsWith("-") ? "waiting for a run" : null;
    if (!outage) {
      mark = reply.headers.get("Mark");
      const messages = text.split("\n").filter(Boolean).map((line) => JSON.parse(line));
      for (const message of messages) {
        if (message.type === "run") begin(message, reply.headers.get("Source-Kind"));
        else if (message.type === "summary") watch && end(message);
        else watch?.take(message);
      }
      heardMs = performance.now() - 1000 * reply.headers.get("Silent-Seconds");
      if (messages.length) explorer.draw();
    }
    showState();
    await new Promise((resolve) => setTimeout(resolve, text === null ? 5 * POLL_MS : POLL_MS));
  }
}

redrawWithPage(() => explorer.draw());
setInterval(showState, 250);
follow();
