// Numbers as text, and text into the page. Nothing from a run is ever parsed as markup.

const byId = (id) => document.getElementById(id);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const classed = (className, made) => Object.assign(made, { className });

// Text that has not changed is left alone, so that it can be selected and is not read out again.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Makes `parent` hold a child for each text, and returns them.
function setTexts(parent, tag, texts) {
  while (parent.children.length > texts.length) parent.lastChild.remove();
  texts.forEach((text, index) => setText(parent.children[index] ?? parent.appendChild(element(tag)), text));
  return [...parent.children];
}

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const least = (values) => values.reduce((a, b) => (b === null ? a : Math.min(a, b)), Infinity);
const most = (values) => values.reduce((a, b) => (b === null ? a : Math.max(a, b)), -Infinity);

const count = new Intl.NumberFormat("en-US").format;
const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const fixed = (value, digits) => (value == null ? "–" : Number(value.toFixed(digits)).toFixed(digits));
const percent = (share, digits = 1) => (share == null ? "–" : `${fixed(100 * share, digits)}%`);
const rounded = (value, digits) => count(Number(value.toPrecision(digits)));
const decibels = (value) => fixed(value, 1);
// A part never reads as none or as all.
const someShare = (share) => (share < 0.01 ? "under 1%" : share > 0.99 && share < 1 ? "over 99%" : percent(share, 0));
// The decimals that it takes to tell numbers `step` apart.
const decimalsFor = (step) => clamp(Math.ceil(-Math.log10(step) - 1e-9), 0, 9);

function duration(seconds) {
  if (seconds == null) return "–";
  const units = [[7200, 3600, "h"], [120, 60, "min"], [1, 1, "s"], [1e-3, 1e-3, "ms"]];
  const [, size, name] = units.find(([from]) => Math.abs(seconds) >= from) ?? [0, 1e-6, "µs"];
  return seconds ? `${rounded(seconds / size, 3)} ${name}` : "0";
}

function utc(seconds) {
  const date = new Date(Math.round(seconds * 1000));
  return isNaN(date) ? "" : date.toISOString().replace("T", " ").slice(0, -1);
}

// Each tile is [value, label, whether it is a warning].
function showTiles(tiles) {
  const holder = byId("tiles");
  if (holder.children.length !== tiles.length) {
    holder.replaceChildren(...tiles.map(() => classed("tile", element("div", element("b"), element("span")))));
  }
  tiles.forEach(([value, label, warns = false], index) => {
    const [number, name] = holder.children[index].children;
    setText(number, value);
    setText(name, label);
    number.classList.toggle("warning", warns);
  });
}

// The legend in the title above a plot. Each key is [label, background, further style].
function showKeys(plotId, keys) {
  const legend = byId(`${plotId}-keys`);
  if (legend.dataset.keys === JSON.stringify(keys)) return;
  legend.dataset.keys = JSON.stringify(keys);
  legend.replaceChildren(...keys.map(([label, background, style]) => {
    const swatch = element("i");
    Object.assign(swatch.style, { background }, style);
    return classed("key", element("span", swatch, label));
  }));
}
