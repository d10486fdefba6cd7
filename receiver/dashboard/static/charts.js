// Plots on a canvas. Colours differ in lightness too, and lines in their dashes.

const INK = {
  idle: "#2470b8", lightIdle: "#4a9fe0", busy: "#ffd84d", someBusy: "#c85f0a", unknown: "#a9a9b0",
  granted: "#17936c", unsensed: "#0a0c10", old: "#59626f", alarm: "#f0506e", highest: "#d9a000",
};
// These follow the page, which is light on paper.
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const MARGIN = { left: 66, right: 12, top: 8, bottom: 22 };
const SOLID = { height: "2px", verticalAlign: "3px", width: "16px" };
const dashed = (colour) => `repeating-linear-gradient(90deg, ${colour} 0 4px, #0000 4px 6px)`;
const isPrinting = () => document.documentElement.classList.contains("printing");

function roundStep(wanted) {
  const power = 10 ** Math.floor(Math.log10(wanted));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= wanted * 0.999);
}

function ticks(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.min(200, Math.floor(high / step + 1e-9) - first + 1);
  return Array.from({ length }, (_, index) => (first + index) * step);
}

// Where a canvas has its plot, inside the margins.
const plotSize = (canvas) => ({
  width: Math.max(1, canvas.clientWidth - MARGIN.left - MARGIN.right),
  height: Math.max(1, canvas.clientHeight - MARGIN.top - MARGIN.bottom),
});

// Clears a canvas. Its origin is then the plot's top left corner.
class Plot {
  constructor(id) {
    const canvas = byId(id);
    Object.assign(this, plotSize(canvas), { text: themed("faint"), grid: themed("line"), strong: themed("text") });
    this.ratio = isPrinting() ? 2 : devicePixelRatio;
    canvas.width = Math.round(canvas.clientWidth * this.ratio);
    canvas.height = Math.round(canvas.clientHeight * this.ratio);
    this.pen = canvas.getContext("2d");
    this.pen.scale(this.ratio, this.ratio);
    this.pen.translate(MARGIN.left, MARGIN.top);
    this.pen.font = "11px system-ui, sans-serif";
    this.pen.textBaseline = "middle";
  }

  box(colour, x, y, width, height) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, width, height);
  }

  label(text, x, y, align, colour = this.text) {
    this.pen.fillStyle = colour;
    this.pen.textAlign = align;
    this.pen.fillText(text, x, y);
  }

  // A label that can be read over anything.
  tag(text, x, y, align, colour = "#e8ebf0") {
    const width = this.pen.measureText(text).width + 8;
    const left = x - { left: 0, center: width / 2, right: width }[align];
    this.box(INK.unsensed, left, y - 7, width, 14);
    this.label(text, left + 4, y, "left", colour);
  }

  below(text, x, align = "center") {
    const half = align === "center" ? this.pen.measureText(text).width / 2 : 0;
    this.label(text, Math.min(x, this.width + MARGIN.right - half), this.height + 14, align);
  }

  // Draws the value axis, and returns the function from a value to its height.
  scale(low, high, name = (value) => rounded(value, 4)) {
    const step = roundStep((high - low || 1) / 4);
    [low, high] = [Math.floor(low / step) * step, Math.ceil(high / step - 1e-9) * step];
    if (high <= low) high = low + 2 * step;
    const y = (value) => (this.height * (high - value)) / (high - low);
    for (const value of ticks(low, high, step)) {
      this.box(this.grid, 0, Math.round(y(value)), this.width, 1);
      this.label(name(value || 0), -6, y(value), "right");
    }
    return y;
  }
}

const lineX = (plot, index, points) => plot.width * (1 - (points - 1 - index) / Math.max(points - 1, 1));

// Each series is [values, colour, dashes]. The last value stands at the right edge.
function drawLines(id, series, [leftLabel, rightLabel], name) {
  const plot = new Plot(id);
  const y = plot.scale(0, Math.max(0, ...series.flatMap(([values]) => values)), name);
  for (const [values, colour, dashes = []] of series) {
    plot.pen.beginPath();
    values.forEach((value, index) => plot.pen.lineTo(lineX(plot, index, values.length), y(value)));
    Object.assign(plot.pen, { strokeStyle: colour, lineWidth: 1.6, lineJoin: "round" });
    plot.pen.setLineDash(dashes);
    plot.pen.stroke();
    if (values.length) plot.box(colour, plot.width - 2, y(values.at(-1)) - 2, 4, 4);
  }
  plot.below(leftLabel, 0, "left");
  plot.below(rightLabel, plot.width, "right");
  return plot;
}

// Each point is [mean latency, worst latency, samples lost].
function drawHealth(points, labels) {
  const series = [
    [points.map((point) => point[1]), INK.unknown, [4, 3]],
    [points.map((point) => point[0]), INK.lightIdle],
  ];
  const plot = drawLines("latency", series, labels, (ms) => duration(ms / 1000));
  points.forEach(([, , lost], index) => {
    if (lost > 0) plot.box(INK.alarm, lineX(plot, index, points.length) - 1.5, 0, 3, 12);
  });
  if (!points.length) plot.label("not reported", plot.width / 2, plot.height / 4, "center");
  showKeys("latency", [
    ["mean", INK.lightIdle, SOLID], ["worst", dashed(INK.unknown), SOLID],
    ["lost samples", INK.alarm, { width: "3px" }],
  ]);
}

// Calls `redraw` whenever the page changes its size, or goes to paper and comes back.
function redrawWithPage(redraw) {
  const setPrinting = (printing) => {
    if (printing === isPrinting()) return;
    document.documentElement.classList.toggle("printing", printing);
    byId("terms").open = printing;
    redraw();
  };
  addEventListener("resize", redraw);
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
}
