// Numbers as text, and text into the page. Nothing from a run is ever parsed as markup.

const byId = (id) => document.getElementById(id);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const count = (value) => value.toLocaleString("en-US");
const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const fixed = (value, digits) => (value == null ? "–" : Number(value.toFixed(digits)).toFixed(digits));
const percent = (share, digits = 1) => (share == null ? "–" : `${fixed(100 * share, digits)}%`);
const rounded = (value, digits) => count(Number(value.toPrecision(digits)));

function duration(seconds) {
  if (seconds == null) return "–";
  const units = [[7200, 3600, "h"], [120, 60, "min"], [1, 1, "s"], [1e-3, 1e-3, "ms"]];
  const [, size, name] = units.find(([least]) => Math.abs(seconds) >= least) ?? [0, 1e-6, "µs"];
  return seconds ? `${rounded(seconds / size, 3)} ${name}` : "0";
}

function utc(seconds) {
  const date = new Date(seconds * 1000);
  return isNaN(date) ? "" : date.toISOString().replace("T", " ").slice(0, -1);
}

function showTiles(tiles) {
  byId("tiles").replaceChildren(...tiles.map(([value, label]) => {
    const tile = element("div", element("b", value), element("span", label));
    tile.className = "tile";
    return tile;
  }));
}

function showTable(id, heads, rows) {
  const row = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, cell)));
  const body = element("tbody");
  for (const cells of rows) body.append(row("td", cells));
  byId(id).replaceChildren(element("thead", row("th", heads)), body);
  return [...body.rows];
}

function addKeys(canvasId, keys) {
  for (const [label, background, style] of keys) {
    const swatch = element("i");
    Object.assign(swatch.style, { background }, style);
    const key = element("span", swatch, label);
    key.className = "key";
    byId(canvasId).previousElementSibling.append(key);
  }
}
