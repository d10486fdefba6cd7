// The dashboard's plots of power, belief and throughput. `channels` are those of a Watch's moment.

const SHORTEST_BAR_PX = 4;

// Each layer covers the one before it, so that no neighbour in the same pixel hides a busy call.
function drawPowers(watch, channels) {
  const { axis } = watch;
  const plot = new Plot("powers");
  const levels = channels.flatMap(({ power, noise }) => [power, noise]);
  // The scale follows a fall only slowly, so that it does not jump with every burst.
  const [low, high] = watch.levels ?? [Infinity, -Infinity];
  watch.levels = [Math.min(least(levels) - 3, low + 0.05), Math.max(most(levels), high - 0.05)];
  const y = isFinite(watch.levels[0]) ? plot.scale(...watch.levels) : () => plot.height;
  if (!isFinite(watch.levels[0])) plot.label("no power measured", plot.width / 2, plot.height / 2, "center");
  const layer = (valueOf, draw) => axis.eachColumn(plot, (at) => valueOf(channels[at]), (x, width, at) => (
    draw(x, width, y(valueOf(channels[at])))));
  layer(({ fresh, power }) => (fresh ? null : power), (x, width, top) => plot.box(INK.old, x, top - 1, width, 2));
  for (const [wanted, colour] of [[IDLE, INK.idle], [UNKNOWN, INK.unknown], [BUSY, INK.busy]]) {
    const barOf = ({ fresh, shade, power }) => (fresh && shade === wanted ? power ?? (shade === BUSY ? -1e9 : null) : null);
    layer(barOf, (x, width, top) => {
      const height = Math.max(SHORTEST_BAR_PX, plot.height - top);
      plot.box(colour, x, plot.height - height, width, height);
    });
  }
  layer(({ fresh, noise }) => (fresh ? noise : null), (x, width, top) => plot.box(plot.strong, x, top - 0.75, width, 1.5));
  axis.draw(plot);
  showKeys("powers", [
    ["idle", INK.idle], ["busy", INK.busy], ["unknown", INK.unknown], ["floor", "var(--text)", SOLID],
    ["sensed earlier", INK.old, SOLID],
  ]);
}

const BELIEF_LAYERS = [
  ["not sensed now", INK.old, ({ fresh }) => !fresh],
  ["sensed", INK.idle, ({ fresh, risk }) => fresh && risk === undefined],
  ["granted", INK.granted, ({ risk }) => risk !== undefined],
];

function drawBeliefs({ axis }, channels) {
  const plot = new Plot("beliefs");
  const y = plot.scale(0, 1, (belief) => percent(belief, 0));
  for (const [, colour, holds] of BELIEF_LAYERS) {
    axis.eachColumn(plot, (at) => (holds(channels[at]) ? channels[at].belief : null), (x, width, at) => (
      plot.box(colour, x, y(channels[at].belief), width, y(0) - y(channels[at].belief))));
  }
  axis.draw(plot);
  showKeys("beliefs", BELIEF_LAYERS.map(([name, colour]) => [name, colour]));
}

function drawTrends({ throughput, latency, decision, run, summary, timeline: { clock } }) {
  const part = (index) => throughput.map((point) => point[index] / point[0]);
  const series = [["this run", part(1), INK.lightIdle], ["K-arm", part(2), INK.someBusy, [4, 3]]].slice(0, decision.truth ? 2 : 1);
  const now = summary ? "end" : "now";
  setText(byId("throughput-title"), decision.truth ? "Throughput" : "Idle calls a slot");
  showKeys("throughput", series.map(([name, , colour, dashes]) => [name, dashes ? dashed(colour) : colour, SOLID]));
  drawLines("throughput", series.map((each) => each.slice(1)), [clock.length(throughput[0][3] - decision.offset_s), now]);
  drawHealth(latency, [duration(-Math.max(latency.length - 1, 1) * Math.max(1, run.slot_s)), now]);
}
