// Elements, numbers, colours and canvases. Text only ever becomes text nodes.

/** `el("div.note", { onclick }, ...children)`. The properties may be left out. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(properties)) {
    if (key === "style" || key.includes("-")) element.setAttribute(key, value);
    else element[key] = value;
  }
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const upTo = (length) => Array.from({ length }, (_, index) => index);
const grouped = (value) => Math.round(value).toLocaleString("en-US");
const count = (value, unit) => `${grouped(value)} ${unit}${value === 1 ? "" : "s"}`;
const percent = (share) =>
  share > 1e-9 && share < 0.0005 ? "<0.1%" : `${(share * 100).toFixed(share > 1e-9 && share < 0.1 ? 1 : 0)}%`;
const tileRange = (first, end) => (end - first === 1 ? `tile ${first}` : `tiles ${first}–${end - 1}`);

function scaled(value, base, units) {
  const power = clamp(Math.floor(Math.log2(value || 1) / Math.log2(base)), 0, units.length - 1);
  return `${Number((value / base ** power).toPrecision(power && value / base ** power < 1000 ? 3 : 4))} ${units[power]}`;
}

const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const duration = (seconds) => scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]);

/** About `wanted` round numbers from `low` to `high`. With `binary`, steps are powers of two. */
function ticks(low, high, wanted, binary = false) {
  const rough = Math.max(1, (high - low) / Math.max(1, wanted));
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = binary
    ? 2 ** Math.ceil(Math.log2(rough))
    : decade * [1, 2, 5, 10].find((factor) => decade * factor >= rough);
  const first = Math.ceil(low / step);
  return upTo(Math.max(0, Math.floor(high / step) - first + 1)).map((index) => (first + index) * step);
}

/** For text on a light colour, in either theme. */
const DARK_INK = "#1b2230";
const colours = new Map();

/** A colour of the style sheet, as red, green and blue. */
function rgb(name) {
  if (!colours.has(name)) {
    const probe = document.body.appendChild(el("i", { style: `color: var(--${name})` }));
    colours.set(name, getComputedStyle(probe).color.match(/\d+/g).map(Number));
    probe.remove();
  }
  return colours.get(name);
}

const colour = (name) => `rgb(${rgb(name)})`;

/** The shade for a share from 0 to 1. */
function ramp(share) {
  const [from, to] = share < 0.5 ? [rgb("low"), rgb("middle")] : [rgb("middle"), rgb("high")];
  const along = share < 0.5 ? share * 2 : share * 2 - 1;
  return `rgb(${from.map((channel, index) => Math.round(channel + (to[index] - channel) * along))})`;
}

const inkOnRamp = (share) => colour(share > 0.5 ? "card" : "ink");
const key = (name, label) => el("span", el("i", { style: `background: var(--${name})` }), label);
const rampKey = (most) => el("span", "0", el("i.ramp"), most);
const note = (...text) => el("p.note", ...text);
const source = (text) => el("div.source", text);
const button = (label, onclick) => el("button", { onclick }, label);

function bar(shares, thin = false) {
  const part = ([name, share]) => el("div", { style: `width: ${share * 100}%; background: var(--${name})` });
  return el(thin ? "div.bar.thin" : "div.bar", shares.map(part));
}

/** Puts a new canvas into `parent`, and returns its context, which works in CSS pixels. */
function addCanvas(parent, label, width, height) {
  const density = Math.min(devicePixelRatio, 16000 / Math.max(width, height));
  const canvas = el("canvas", {
    width: width * density,
    height: height * density,
    role: "img",
    "aria-label": label,
    style: `width: ${width}px; height: ${height}px`,
  });
  const pen = parent.appendChild(canvas).getContext("2d");
  pen.scale(density, density);
  pen.font = "13px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return pen;
}

const widthOf = (element) => Math.max(260, element.clientWidth);

function box(pen, paint, x, y, width, height) {
  pen.fillStyle = paint;
  pen.fillRect(x, y, width, height);
}

/** Writes `text`, shortened to fit `room`, unless hardly anything would be left of it. */
function write(pen, text, x, y, { align = "left", paint = colour("faint"), room = Infinity } = {}) {
  const width = pen.measureText(text).width;
  const kept = Math.floor((text.length * room) / width) - 2;
  if (width > room && kept < 3) return;
  Object.assign(pen, { textAlign: align, fillStyle: paint });
  pen.fillText(width > room ? `${text.slice(0, kept)}…` : text, x, y);
}

/** A curve through the control points `path`, with a head at its end. */
function arrow(pen, path, paint, thickness = 2) {
  const [[fromX, fromY], [x, y]] = path.slice(-2);
  const angle = Math.atan2(y - fromY, x - fromX);
  const back = (turn, length) => [x - length * Math.cos(angle + turn), y - length * Math.sin(angle + turn)];
  Object.assign(pen, { strokeStyle: paint, fillStyle: paint, lineWidth: thickness });
  pen.beginPath();
  pen.moveTo(...path[0]);
  if (path.length === 3) pen.quadraticCurveTo(...path[1], ...back(0, 7));
  else pen.lineTo(...back(0, 7));
  pen.stroke();
  pen.beginPath();
  for (const corner of [[x, y], back(0.42, 11), back(-0.42, 11)]) pen.lineTo(...corner);
  pen.fill();
}

/** Previous, a slider and next, over `length` positions. Returns them, and a way to move. */
function pager(length, start, show) {
  const slider = el("input", { type: "range", max: length - 1, "aria-label": "Superstep" });
  const [previous, next] = [["← Previous", -1], ["Next →", 1]].map(([label, step]) =>
    button(label, () => go(slider.valueAsNumber + step)));
  function go(position) {
    slider.value = position;
    [previous.disabled, next.disabled] = [position <= 0, position >= length - 1];
    show(slider.valueAsNumber);
  }
  slider.oninput = () => go(slider.valueAsNumber);
  go(start);
  return { controls: [previous, slider, next], go };
}

/** What the reader has chosen. It lasts through a reload, unless the page is in a sandbox. */
const chosen = history.state ?? {};

function remember(name, value) {
  chosen[name] = value;
  try {
    history.replaceState(chosen, "");
  } catch {
    // A browser also refuses very frequent changes.
  }
  return value;
}

/** A search box that calls `apply` with its text, now and at each change. */
function filterBox(label, apply, properties = {}) {
  const input = el("input", { type: "search", placeholder: label, "aria-label": label, value: chosen[label] ?? "", ...properties });
  input.oninput = () => apply(remember(label, input.value));
  apply(input.value);
  return input;
}

/** Buttons of which one is pressed. The view is drawn again when another is. */
function choices(name, labels) {
  const current = labels.includes(chosen[name]) ? chosen[name] : labels[0];
  const choose = (label) => {
    remember(name, label);
    show();
    document.querySelector("main [aria-pressed=true]").focus();
  };
  return [current, labels.map((label) => el("button", { onclick: () => choose(label), "aria-pressed": label === current }, label))];
}

