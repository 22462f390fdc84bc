// Reading a plot by pointer, by touch or by keyboard.

const tooltip = el("div", { id: "tooltip", role: "tooltip", "aria-live": "polite", hidden: true });
const marker = el("div", { id: "marker", hidden: true });
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS_HELP = "Arrow keys read the plot, ten steps at a time with Shift. ";

const hideTip = () => (tooltip.hidden = marker.hidden = true);

/** Shows `lines` beside a point of the window. */
function showTip(lines, x, y, isMarked) {
  [tooltip.hidden, marker.hidden] = [!lines, !lines || !isMarked];
  if (!lines) return;
  fill(tooltip, lines.flat(Infinity).filter(Boolean).map((line) => el("div", line)));
  const place = (at, length, room) => `${at + length + 32 > room ? Math.max(0, at - length - 12) : at + 14}px`;
  tooltip.style.left = tooltip.style.top = 0;
  const { offsetWidth, offsetHeight } = tooltip;
  tooltip.style.left = place(x, offsetWidth, innerWidth);
  tooltip.style.top = place(y, offsetHeight, innerHeight);
  marker.style = `left: ${x}px; top: ${y}px`;
}

/**
 * `describe(x, y)` gives the lines for a point of the canvas. `walk(across, down)` moves the
 * keyboard's place by that many steps, and gives its `[x, y, lines]`.
 */
function explain(canvas, describe, walk) {
  const point = (event) => {
    const isTouch = event.pointerType === "touch";
    showTip((isTouch || !event.buttons) && describe(event.offsetX, event.offsetY), event.clientX, event.clientY, isTouch);
  };
  function step(across, down) {
    const [[x, y, lines], { left, top }] = [walk(across, down) ?? [], canvas.getBoundingClientRect()];
    showTip(lines, left + x, top + y, true);
  }
  canvas.tabIndex = 0;
  canvas.addEventListener("pointermove", point);
  canvas.addEventListener("pointerdown", (event) => event.pointerType === "touch" && point(event));
  canvas.addEventListener("pointerleave", (event) => event.pointerType !== "touch" && hideTip());
  canvas.addEventListener("blur", hideTip);
  // The browser scrolls to a focused element only after it has said so.
  const start = () => canvas.matches(":focus-visible") && step(0, 0);
  canvas.addEventListener("focus", () => requestAnimationFrame(start));
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Escape") hideTip();
    if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    step(...ARROWS[event.key].map((steps) => steps * (event.shiftKey ? 10 : 1)));
  });
}

/** A walk through a list. `visit(item)` gives an item's `[x, y, lines]`. */
function alongList(items, visit, position = 0) {
  return (across, down) => {
    position = clamp(position + across + down, 0, items.length - 1);
    return items.length > 0 ? visit(items[position]) : null;
  };
}

