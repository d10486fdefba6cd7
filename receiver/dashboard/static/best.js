// The list of best channels, which holds still long enough to be read and copied.

const BEST_CHANNELS = 8;
const RENEW_BEST_MS = 3000;
// A channel on the list stays ahead of one that is better by less than this, and keeps its place.
const BEST_MARGIN = 0.03;

// Three seconds, but at least ten slots; and all of a run that has ended.
const recentRows = ({ timeline, summary }) => (summary ? timeline.rows : timeline.latest(Math.max(3, 10 * timeline.clock.slotS)));

// Only channels whose last call was idle: a belief alone is no evidence.
function rankChannels(watch, listed) {
  const tally = tallyOf(recentRows(watch));
  const candidates = watch.lastCalls.flatMap((call, channel) => {
    const [unknown, idle, busy, granted] = tally.subarray(4 * channel, 4 * channel + 4);
    // A fused run believes nothing of the channels whose receiver has gone.
    const isLost = !watch.summary && !watch.decision.belief[channel];
    if (call !== IDLE || !idle || isLost) return [];
    const sensed = unknown + idle + busy;
    // Few readings count for less, and the belief decides among equals.
    const score = (idle + granted) / (sensed + 2) + watch.decision.belief[channel] / 100;
    return [{ channel, idle: idle / sensed, granted: granted / sensed, score }];
  });
  const place = ({ channel }) => (listed.includes(channel) ? listed.indexOf(channel) : BEST_CHANNELS);
  const ranked = [];
  while (ranked.length < BEST_CHANNELS && candidates.length) {
    const top = most(candidates.map(({ score }) => score));
    const index = highest(0, candidates.length - 1, (at) => (
      candidates[at].score < top - BEST_MARGIN ? null : candidates[at].score - place(candidates[at])));
    ranked.push(...candidates.splice(index, 1));
  }
  return ranked;
}

class BestChannels {
  constructor(onPick) {
    this.table = byId("best");
    this.rows = Array.from({ length: BEST_CHANNELS }, (_, index) => {
      const lamp = Object.assign(classed("lamp", element("span")), { role: "img" });
      const row = element("tr", ...[0, 1, 2, 3].map(() => element("td")), element("td", lamp));
      row.onclick = () => index < this.channels.length && onPick(this.channels[index]);
      row.onkeydown = (event) => event.key === "Enter" && row.onclick();
      return this.table.tBodies[0].appendChild(row);
    });
    this.clear("");
  }

  clear(reason) {
    this.list([], reason);
    [this.renewedMs, this.renewedAt] = [-Infinity, null];
  }

  get isInUse() {
    const selection = getSelection();
    const pointedAt = matchMedia("(hover: hover)").matches && this.table.matches(":hover");
    return pointedAt || this.table.matches(":has(:focus-visible)")
      || (!selection.isCollapsed && selection.containsNode(this.table, true));
  }

  show(watch, paused) {
    const isHeld = paused || this.isInUse || performance.now() - this.renewedMs < RENEW_BEST_MS;
    const latest = watch.summary ?? watch.decision;
    if (latest !== this.renewedAt && (!isHeld || !this.channels.length || watch.summary)) {
      [this.renewedMs, this.renewedAt] = [performance.now(), latest];
      const [{ axis, timeline: { clock } }, rows] = [watch, recentRows(watch)];
      const ranked = rankChannels(watch, watch.summary ? [] : this.channels);
      const over = `over ${clock.length(rows.at(-1).endS - rows[0].startS)}, to ${clock.moment(rows.at(-1).endS)}`;
      this.list(ranked.map(({ channel, idle, granted }) => [
        channel, axis.frequency(axis.centres[channel]), percent(idle, 0), percent(granted, 0),
      ]), ranked.length ? over : "none was last called idle");
    }
    const { shades, grants } = watch.timeline.rows.at(-1);
    this.channels.forEach((channel, index) => {
      const lamp = this.rows[index].lastChild.firstChild;
      lamp.title = lamp.ariaLabel = grants[channel] ? "granted" : shadeName(shades[channel]);
      lamp.style.background = INK[lamp.title] ?? INK.unsensed;
    });
  }

  list(lines, note) {
    this.channels = lines.map(([channel]) => channel);
    setText(byId("best-of"), note);
    this.rows.forEach((row, index) => {
      [0, 1, 2, 3].forEach((at) => setText(row.cells[at], String(lines[index]?.[at] ?? "")));
      row.lastChild.firstChild.hidden = !lines[index];
      if (lines[index]) row.tabIndex = 0;
      else row.removeAttribute("tabindex");
    });
  }
}
