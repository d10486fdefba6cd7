// Plots on a canvas. Colours differ in lightness too, and lines in their dashes.

const INK = {
  idle: "#2470b8", lightIdle: "#6db8f2", busy: "#ffd84d", someBusy: "#c85f0a", unknown: "#a9a9b0",
  unsensed: "#0a0c10", text: "#a3adbb", grid: "#2c3441", white: "#e8ebf0",
};
const MARGIN = { left: 62, right: 10, top: 8, bottom: 22 };
const SOLID = { height: "2px", verticalAlign: "3px", width: "16px" };
const dashed = (colour) => `repeating-linear-gradient(90deg, ${colour} 0 4px, #0000 4px 6px)`;

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least * 0.999);
}

function ticks(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.min(200, Math.floor(high / step + 1e-9) - first + 1);
  return Array.from({ length }, (_, index) => (first + index) * step);
}

// Clears a canvas. Its origin is then the plot's top left corner.
class Plot {
  constructor(id) {
    const canvas = byId(id);
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    this.width = Math.max(1, canvas.clientWidth - MARGIN.left - MARGIN.right);
    this.height = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.translate(MARGIN.left, MARGIN.top);
    this.pen.font = "11px system-ui, sans-serif";
    this.pen.textBaseline = "middle";
  }

  box(colour, x, y, width, height) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, width, height);
  }

  label(text, x, y, align) {
    this.pen.fillStyle = INK.text;
    this.pen.textAlign = align;
    this.pen.fillText(text, x, y);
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
      this.box(INK.grid, 0, Math.round(y(value)), this.width, 1);
      this.label(name(value || 0), -6, y(value), "right");
    }
    return y;
  }
}

// Each series is [values, colour, dashes]. The last value stands at the right edge.
function drawLines(id, series, places, [leftLabel, rightLabel], name) {
  const plot = new Plot(id);
  const y = plot.scale(0, Math.max(0, ...series.flatMap(([values]) => values)), name);
  for (const [values, colour, dashes = []] of series) {
    const x = (index) => plot.width * (1 - (values.length - 1 - index) / Math.max(places - 1, 1));
    plot.pen.beginPath();
    values.forEach((value, index) => plot.pen.lineTo(x(index), y(value)));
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
function drawHealth(points, places, labels) {
  const series = [
    [points.map((point) => point[1]), INK.unknown, [4, 3]],
    [points.map((point) => point[0]), INK.lightIdle],
  ];
  const plot = drawLines("latency", series, places, labels, (ms) => duration(ms / 1000));
  points.forEach(([, , lost], index) => {
    const x = plot.width * (1 - (points.length - 1 - index) / Math.max(places - 1, 1));
    if (lost > 0) plot.box(INK.busy, x - 1.5, 0, 3, 12);
  });
}

addKeys("latency", [
  ["mean", INK.lightIdle, SOLID],
  ["worst", dashed(INK.unknown), SOLID],
  ["lost samples", INK.busy, { width: "3px" }],
]);
