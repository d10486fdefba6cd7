// Pointer, keys and buttons for an Explorer.

// A shorter movement is a click that slipped.
const SHORTEST_DRAG_PX = 12;

function listen(explorer) {
  // Each action ends with a new picture, and what it selected is read out.
  const acting = (action) => (event) => {
    if (!explorer.view) return;
    action(event);
    explorer.draw();
    setText(byId("spoken"), explorer.channel === null ? "" : explorer.reading(explorer).join(". "));
  };
  for (const frame of explorer.frames) {
    listenToPointer(explorer, frame, acting);
    frame.onkeydown = (event) => {
      const action = keyActions(explorer, event.shiftKey ? 10 : 1)[event.key];
      if (!action || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      acting(action)();
    };
  }
  for (const name of ["frequency", "time"]) {
    byId(`${name}-in`).onclick = acting(() => zoom(explorer, name, 2));
    byId(`${name}-out`).onclick = acting(() => zoom(explorer, name, 1 / 2));
    byId(`${name}-scroll`).oninput = acting(({ target }) => {
      const span = spanOf(explorer, name);
      if (name === "time") explorer.pause();
      span.move(span.low + (target.value / 1000) * (span.high - span.low - span.length) - span.from);
    });
  }
  for (const name of layerNames) byId(`show-${name}`).onchange = acting(() => {});
  byId("pause").onclick = acting(() => explorer.pause(!explorer.paused));
  byId("reset").onclick = acting(() => explorer.showAll());
  byId("deselect").onclick = acting(() => {
    explorer.select(null);
    explorer.frames[0].focus({ preventScroll: true });
  });
  byId("go-form").onsubmit = (event) => {
    event.preventDefault();
    acting(() => goTo(explorer, byId("go").value))();
  };
  addEventListener("scroll", () => explorer.view && explorer.showTip());
}

const spanOf = ({ view }, name) => (name === "time" ? view.timeline : view.axis).span;

// About the selection if it is in view, or else about the middle.
function zoom(explorer, name, factor) {
  const span = spanOf(explorer, name);
  const selected = name === "time" ? explorer.place
    : explorer.channel === null ? null : sum(explorer.view.axis.edges(explorer.channel)) / 2;
  span.zoom(factor, selected !== null && selected >= span.from && selected <= span.to ? selected : span.place(0.5));
}

function goTo(explorer, typed) {
  const { axis } = explorer.view;
  const channel = axis.find(typed);
  const choices = `${axis.inHertz ? `a frequency from ${axis.extent}, or ` : ""}ch 0 to ch ${axis.centres.length - 1}`;
  setText(byId("go-error"), channel === undefined ? `No channel is there. Type ${choices}.` : "");
  if (channel !== undefined) explorer.select(channel);
}

const middleOf = (row) => (row.from + row.to) / 2;

function keyActions(explorer, stride) {
  const { axis, timeline, newestOnTop } = explorer.view ?? {};
  const lastChannel = () => axis.centres.length - 1;
  const channel = () => explorer.channel ?? axis.channelNear(axis.span.place(0.5));
  const toChannel = (wanted) => explorer.select(clamp(wanted, 0, lastChannel()), explorer.place);
  const across = (step) => () => toChannel(channel() + (explorer.channel === null ? 0 : step));
  const down = (step) => () => {
    if (!timeline.rows.length) return;
    explorer.pause();
    const index = explorer.place === null
      ? timeline.rows.indexOf(timeline.rowsInView.at(newestOnTop ? -1 : 0))
      : timeline.indexNear(explorer.place) + (newestOnTop ? -step : step);
    explorer.select(channel(), middleOf(timeline.rows[clamp(index, 0, timeline.rows.length - 1)]));
  };
  const pageDown = (pages) => () => {
    explorer.pause();
    timeline.span.move((newestOnTop ? -pages : pages) * timeline.span.length);
  };
  const zooming = (name, factor) => () => zoom(explorer, name, factor);
  return {
    ArrowLeft: across(-stride), ArrowRight: across(stride), ArrowUp: down(-stride), ArrowDown: down(stride),
    Home: () => toChannel(0), End: () => toChannel(lastChannel()), PageUp: pageDown(-0.8), PageDown: pageDown(0.8),
    "+": zooming("frequency", 2), "=": zooming("frequency", 2), "-": zooming("frequency", 1 / 2),
    ".": zooming("time", 2), ",": zooming("time", 1 / 2),
    0: () => explorer.showAll(), Escape: () => explorer.select(null),
    ...(explorer.view?.liveLength ? { " ": () => explorer.pause(!explorer.paused) } : {}),
  };
}

function listenToPointer(explorer, frame, acting) {
  const [box, isWaterfall] = [frame.querySelector(".dragged"), frame === explorer.frames[0]];
  let start = null;
  // The shares of the width and of the height that a drag covers; null for one that it leaves alone.
  const dragged = (event) => {
    const { width, height } = plotSize(frame.firstElementChild);
    const end = pointIn(frame, event);
    const moved = [0, 1].map((side) => (side && !isWaterfall ? 0 : Math.abs(end[side] - start[side])));
    return [width, height].map((size, side) => (moved[side] < Math.max(SHORTEST_DRAG_PX, moved[1 - side] / 10) ? null
      : [start[side], end[side]].map((at) => clamp(at / size, 0, 1))));
  };
  const finish = () => {
    start = null;
    box.hidden = true;
  };
  frame.onpointerdown = (event) => {
    if (event.button || !event.isPrimary || !explorer.view) return finish();
    start = pointIn(frame, event);
    frame.setPointerCapture(event.pointerId);
  };
  frame.onpointermove = (event) => {
    if (!explorer.view) return;
    const [across, down] = start ? dragged(event) : [];
    // Rows must hold still while they are being chosen.
    if (down) explorer.pause();
    outline(box, across ?? (down && [0, 1]), down ?? [0, 1]);
    const points = event.pointerType !== "touch" && !across && !down;
    explorer.pointer = points ? { frame, clientX: event.clientX, clientY: event.clientY } : null;
    explorer.showTip();
  };
  frame.onpointerup = acting((event) => {
    if (!start) return;
    const { axis, timeline, newestOnTop } = explorer.view;
    const [across, down] = dragged(event);
    const show = (span, shares) => span.show(...shares.map((share) => span.place(share)).sort((a, b) => a - b));
    if (across) show(axis.span, across);
    if (down) show(timeline.span, down.map((share) => (newestOnTop ? 1 - share : share)));
    const cell = across || down ? null : explorer.cellAt(frame, ...start);
    if (cell) explorer.select(cell.channel, cell.row ? middleOf(cell.row) : null);
    finish();
  });
  frame.onpointercancel = finish;
  frame.ondblclick = acting(() => explorer.showAll());
  frame.onpointerleave = () => {
    explorer.pointer = null;
    byId("tip").hidden = true;
  };
}
