// The waterfall and the plots under it, which share a frequency axis: what is in view, what is
// selected, and the readings of both.
//
// A page gives `draw()` for its own plots, `describe(channel)` for lines about a channel, and
// `weight(channel)` to choose among channels that share a pixel. A live one gives `onPause()`.

const layerNames = ["power", "calls", "grants"];

class Explorer {
  constructor(page) {
    Object.assign(this, { page, view: null, pointer: null, channel: null, place: null, paused: false });
    this.frames = [...document.querySelectorAll(".frame")];
    listen(this);
  }

  // A view is as for `drawWaterfall`. With `liveLength` it follows its newest row until paused.
  // The selection and the zoom outlast a restart on the same channels.
  open(view) {
    const before = this.view?.axis;
    const same = before?.centres.join() === view.axis.centres.join();
    Object.assign(this, { view, place: null, channel: same ? this.channel : null });
    this.showAll();
    if (same) view.axis.span.show(before.span.from, before.span.to);
    setText(byId("go-error"), "");
    byId("go").placeholder = view.axis.inHertz ? view.axis.frequency(view.axis.centres[view.axis.centres.length >> 1]) : "channel";
  }

  showAll() {
    const { axis, timeline: { span }, liveLength } = this.view;
    this.paused = false;
    span.low = liveLength ? Math.min(0, span.high - liveLength) : 0;
    axis.span.showWhole();
    span.show(liveLength ? span.high - liveLength : 0, span.high);
  }

  pause(paused = true) {
    if (!this.view.liveLength || paused === this.paused) return;
    this.paused = paused;
    this.page.onPause();
  }

  // `place` is on the time axis, or null for the channel alone.
  select(channel, place = null) {
    Object.assign(this, { channel, place });
    if (channel !== null) this.view.axis.span.reveal(...this.view.axis.edges(channel));
    if (place !== null) this.view.timeline.span.reveal(this.row.from, this.row.to);
  }

  get row() {
    const { timeline } = this.view;
    return this.place === null ? null : timeline.rows[timeline.indexNear(this.place)];
  }

  // What is drawn at a point of a frame's plot: {channel, row, gap}, or null.
  cellAt(frame, x, y) {
    const { axis, timeline, newestOnTop } = this.view;
    const size = plotSize(frame.firstElementChild);
    const isWaterfall = frame === this.frames[0];
    const ratio = isWaterfall ? devicePixelRatio : 1;
    const [width, height] = [size.width, size.height].map((css) => Math.round(css * ratio));
    const holding = (groups, pixel) => groups.find(({ at, size }) => at <= pixel && pixel < at + size);
    const column = holding(axis.columns(width), Math.floor(x * ratio));
    if (!column || y < 0 || y >= size.height) return null;
    const channel = highest(column.first, column.last, this.page.weight);
    if (!isWaterfall) return { channel };
    const along = newestOnTop ? height - 1 - Math.floor(y * ratio) : Math.floor(y * ratio);
    const line = holding(timeline.lines(height), along);
    if (!line) {
      const place = timeline.span.place((along + 0.5) / height);
      return { channel, gap: timeline.gapsInView.find(({ from, to }) => from <= place && place <= to) };
    }
    // Of the cells in a pixel, the one that it shows.
    const rank = (row, at) => row.shades[at] * 65536 + row.levels[at];
    const shownIn = (row) => highest(column.first, column.last, (at) => rank(row, at));
    const { rows } = timeline;
    const row = rows[highest(line.first, line.last, (index) => rank(rows[index], shownIn(rows[index])))];
    return { channel: shownIn(row), row };
  }

  describeCell(channel, row) {
    const { timeline: { clock }, unit } = this.view;
    const several = row.slots > 1;
    const [level, granted] = [row.levels[channel], row.grants[channel] / 255];
    const facts = [
      shadeName(row.shades[channel]),
      level !== NO_LEVEL && `${several ? "up to " : ""}${decibels(level / 10)} ${unit}`,
      granted && (granted < 1 ? `granted in ${someShare(granted)} of slots` : "granted"),
      ...troubleOf(row.statuses),
    ];
    const time = `${several ? `${plural(row.slots, "slot")} from` : "At"} ${clock.moment(row.startS)}`;
    return `${time}: ${facts.filter(Boolean).join(", ")}`;
  }

  reading({ channel, row, gap }) {
    return [
      this.view.axis.name(channel),
      ...(row ? [this.describeCell(channel, row)] : []),
      ...(gap ? [`No data for ${this.view.timeline.clock.length(gap.lengthS)}`] : []),
      ...this.page.describe(channel),
    ];
  }

  draw() {
    if (!this.view) return;
    const { timeline: { span }, liveLength } = this.view;
    if (liveLength && !this.paused) {
      span.low = Math.min(0, span.high - liveLength);
      span.move(span.high - span.to);
    }
    drawWaterfall(this.view, Object.fromEntries(layerNames.map((name) => [name, byId(`show-${name}`).checked])));
    this.page.draw();
    this.showControls();
    this.showStatuses();
    this.showSelection();
    this.showTip();
  }

  showControls() {
    const { axis, timeline, newestOnTop, liveLength } = this.view;
    for (const [name, { span }] of [["frequency", axis], ["time", timeline]]) {
      // They keep the focus when they reach a limit, which `disabled` would drop.
      byId(`${name}-out`).ariaDisabled = span.isWhole;
      byId(`${name}-in`).ariaDisabled = span.isClosest || span.high - span.low <= span.shortest;
      byId(`${name}-scroll`).ariaDisabled = span.isWhole;
      byId(`${name}-scroll`).value = span.isWhole ? 1000 : (1000 * (span.from - span.low)) / (span.high - span.low - span.length);
    }
    byId("pause").hidden = !liveLength;
    setText(byId("pause"), this.paused ? "Resume" : "Pause");
    setText(byId("time-axis"), `${timeline.clock.axisName}, ${newestOnTop ? "newest" : "oldest"} on top`);
    setText(byId("in-view"), timeline.rows.length ? `${axis.inView}; ${timeline.inView}` : "no slots yet");
  }

  showStatuses() {
    const statuses = countStatuses(this.view.timeline.rowsInView);
    const [troubles, slots] = [troubleOf(statuses), sum(Object.values(statuses))];
    const remedy = (status) => byId(`status-${status}`)?.textContent ?? "";
    const texts = troubles.map((status) => `${status} in ${someShare(statuses[status] / slots)} of the slots in view. ${remedy(status)}`);
    setTexts(byId("troubles"), "li", texts).forEach((item, index) => (item.style.borderColor = statusColour(troubles[index])));
  }

  showSelection() {
    const { channel, row, view: { axis, timeline, newestOnTop } } = this;
    byId("details").hidden = channel === null;
    if (channel !== null) setTexts(byId("reading"), "span", this.reading({ channel, row }));
    const across = channel === null ? null : axis.edges(channel).map((place) => axis.span.share(place));
    const down = row && [row.from, row.to].map((place) => newestOnTop ? 1 - timeline.span.share(place) : timeline.span.share(place));
    for (const frame of this.frames) outline(frame.querySelector(".marker"), across, [0, 1]);
    outline(byId("row-marker"), down && [0, 1], down);
  }

  showTip() {
    const [tip, { pointer }] = [byId("tip"), this];
    const cell = pointer && this.cellAt(pointer.frame, ...pointIn(pointer.frame, pointer));
    tip.hidden = !cell;
    if (!cell) return;
    setTexts(tip, "div", this.reading(cell));
    const { clientWidth, clientHeight } = document.documentElement;
    tip.style.left = `${Math.max(0, Math.min(pointer.clientX + 14, clientWidth - tip.offsetWidth - 4))}px`;
    const fits = pointer.clientY + 14 + tip.offsetHeight < clientHeight;
    tip.style.top = `${fits ? pointer.clientY + 14 : pointer.clientY - 14 - tip.offsetHeight}px`;
  }
}

// Where an event is in a frame's plot.
function pointIn(frame, { clientX, clientY }) {
  const { left, top } = frame.getBoundingClientRect();
  return [clientX - left - MARGIN.left, clientY - top - MARGIN.top];
}

// Lays a box over its frame's plot, between two shares of the width and two of the height.
function outline(box, across, down) {
  const [[left, right], [top, bottom]] = [across ?? [0, 0], down ?? [0, 0]].map(
    (ends) => ends.map((share) => clamp(share, 0, 1)).sort((a, b) => a - b));
  box.hidden = left === right || top === bottom;
  if (box.hidden) return;
  const { width, height } = plotSize(box.parentElement.firstElementChild);
  Object.assign(box.style, {
    left: `${MARGIN.left + left * width}px`, width: `${(right - left) * width}px`,
    top: `${MARGIN.top + top * height}px`, height: `${(bottom - top) * height}px`,
  });
}
