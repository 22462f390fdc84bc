// Who sends to whom, one superstep at a time.

const MOST_TILES_IN_RING = 16;
let chosenExchange;

/** The listed supersteps in which data moves, each with its calls. */
function movingSupersteps() {
  const phases = profile.timeline.filter((event) => ["exchange", "host"].includes(event.kind));
  return [...Map.groupBy(phases, (phase) => phase.superstep)].map(([number, phases]) => ({
    number,
    parts: phases.flatMap((phase) => phase.parts.map((part) => ({ ...part, phase }))),
  }));
}

/**
 * Each pair of a sender and a receiver, as ranges of tiles, with the bytes of all the calls. They
 * are all summed into the widest bands that any of them has.
 */
function pairsOf(parts) {
  const [routes, pairs] = [parts.map((part) => profile.routes[part.routes]).filter(Boolean), new Map()];
  const widest = largest(routes.map((it) => it.band));
  const tilesOf = (at, band) => [at * band, Math.min(device.tiles, (at + 1) * band)];
  /** The wide bands that a band overlaps, each with its share. */
  function within([first, end]) {
    const [at, edge] = [Math.floor(first / widest), (Math.floor(first / widest) + 1) * widest];
    return end <= edge ? [[at, 1]] : [[at, (edge - first) / (end - first)], [at + 1, (end - edge) / (end - first)]];
  }
  for (const { band, links } of routes) {
    for (const [firstFrom, firstTo, fromStep, toStep, length, bytes] of links) {
      for (let at = 0; at < length; at++) {
        for (const [from, sent] of within(tilesOf(firstFrom + at * fromStep, band))) {
          for (const [to, received] of within(tilesOf(firstTo + at * toStep, band))) {
            const name = `${from} ${to}`;
            if (!pairs.has(name)) pairs.set(name, { from: tilesOf(from, widest), to: tilesOf(to, widest), bytes: 0 });
            pairs.get(name).bytes += bytes * sent * received;
          }
        }
      }
    }
  }
  return [...pairs.values()].sort((a, b) => a.from[0] - b.from[0] || a.to[0] - b.to[0]);
}

/** Senders down and receivers across. `corner` and `rows` are the part shown, in used tiles. */
function drawMatrix(holder, pairs, corner = [0, 0], rows = usedTiles.length) {
  const [left, top] = [34 + 8 * String(usedTiles.at(-1)).length, 44];
  const side = Math.min(widthOf(holder) - left - 16, 480, Math.max(rows * 84, 200));
  const pen = addCanvas(fill(holder), "Senders against receivers", left + side + 16, top + side + 8);
  const [cell, most] = [side / rows, largest(pairs.map((pair) => pair.bytes))];
  pen.canvas.style.margin = "auto";
  pen.translate(left, top);
  box(pen, colour("empty"), 0, 0, side, side);
  write(pen, "to tile", side / 2, -34, { align: "center" });
  pen.rotate(-Math.PI / 2);
  write(pen, "from tile", -side / 2, 8 - left, { align: "center" });
  pen.rotate(Math.PI / 2);
  const labelled = (axis, spacing) => ticks(corner[axis], corner[axis] + rows - 1, side / spacing)
    .map((row) => [String(usedTiles[row]), (row - corner[axis] + 0.5) * cell]);
  for (const [text, y] of labelled(0, cell > 16 ? 16 : 40)) write(pen, text, -8, Math.max(y, 6), { align: "right" });
  for (const [text, x] of labelled(1, cell > 28 ? 28 : 64)) write(pen, text, x, -12, { align: "center" });

  const along = (range, axis) => range.map((tile) => clamp((usedBefore[tile] - corner[axis]) * cell, 0, side));
  const patches = pairs.map((pair) => ({ pair, ys: along(pair.from, 0), xs: along(pair.to, 1) }))
    .filter(({ xs, ys }) => xs[1] > xs[0] && ys[1] > ys[0]);
  for (const { pair, xs, ys } of patches) {
    const [wide, tall] = [Math.max(1.5, xs[1] - xs[0]), Math.max(1.5, ys[1] - ys[0])];
    box(pen, ramp(pair.bytes / most), xs[0], ys[0], wide + 0.4, tall + 0.4);
    const style = { align: "center", paint: inkOnRamp(pair.bytes / most), room: wide - 4 };
    if (wide > 40) write(pen, size(pair.bytes), xs[0] + wide / 2, ys[0] + tall / 2, style);
  }
  for (let line = 1; cell >= 8 && line < rows; line++) {
    box(pen, colour("card"), line * cell - 0.5, 0, 1, side);
    box(pen, colour("card"), 0, line * cell - 0.5, side, 1);
  }

  const lines = (pair) => [`From ${tileRange(...pair.from)} to ${tileRange(...pair.to)}`, count(pair.bytes, "byte")];
  explain(pen.canvas, (x, y) => {
    const away = (at, [low, high]) => Math.max(low - at, at - high, 0);
    const distance = ({ xs, ys }) => away(x - left, xs) + away(y - top, ys);
    const { pair } = patches.filter((it) => distance(it) < 3).sort((a, b) => distance(a) - distance(b))[0] ?? {};
    return pair && lines(pair);
  }, alongList(patches, ({ pair, xs, ys }) => [left + sum(xs) / 2, top + sum(ys) / 2, lines(pair)]));
  if (usedTiles.length <= MOST_TILES_IN_RING) return;
  pen.canvas.style.cursor = rows > MOST_TILES_IN_RING ? "zoom-in" : "zoom-out";
  pen.canvas.onclick = ({ offsetX, offsetY }) => {
    if (rows <= MOST_TILES_IN_RING) return drawMatrix(holder, pairs);
    const fewer = Math.max(MOST_TILES_IN_RING, Math.ceil(rows / 8));
    const around = (at, axis) => clamp(Math.round(corner[axis] + at / cell - fewer / 2), 0, usedTiles.length - fewer);
    drawMatrix(holder, pairs, [offsetY - top, offsetX - left].map(around), fewer);
  };
}

/** A few tiles on a circle, with an arrow for each pair. */
function drawRing(holder, pairs) {
  const [width, height, radius] = [widthOf(holder), usedTiles.length > 6 ? 420 : 330, 22];
  const pen = addCanvas(holder, "Arrows between tiles", width, height);
  const most = largest(pairs.map((pair) => pair.bytes));
  const centre = (tile) => {
    const [angle, reach] = [(usedBefore[tile] / usedTiles.length) * 2 * Math.PI, Math.min(width, height) / 2 - radius - 8];
    return [width / 2 + reach * Math.sin(angle), height / 2 - reach * Math.cos(angle)];
  };
  for (const { from, to, bytes } of pairs) {
    const [[fromX, fromY], [toX, toY]] = [centre(from[0]), centre(to[0])];
    const bend = [(fromX + toX) / 2 + (toY - fromY) / 8, (fromY + toY) / 2 - (toX - fromX) / 8];
    const rim = ([x, y]) => {
      const share = (radius + 3) / Math.hypot(bend[0] - x, bend[1] - y);
      return [x + (bend[0] - x) * share, y + (bend[1] - y) * share];
    };
    arrow(pen, [rim([fromX, fromY]), bend, rim([toX, toY])], colour("exchange"), 1 + (2.5 * bytes) / most);
  }
  for (const tile of usedTiles) {
    const [x, y] = centre(tile);
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fillStyle = colour("compute");
    pen.fill();
    write(pen, String(tile), x, y + 1, { align: "center", paint: "#fff" });
  }
}

function drawSuperstep(parent, { parts }) {
  const pairs = pairsOf(parts);
  const [matrix, ring] = [el("div"), el("div")];
  const hasRing = usedTiles.length <= MOST_TILES_IN_RING;
  const isBanded = parts.some((part) => profile.routes[part.routes]?.band > 1);
  const isMissing = parts.some((part) => part.phase.kind === "exchange" && !profile.routes[part.routes]);
  const calls = [
    { title: "Call", text: true, value: (it) => opLabel(ops[it.op]), show: (it) => [opLabel(ops[it.op]), source(opSource(ops[it.op]))] },
    { title: "Between", text: true, value: (it) => (it.phase.kind === "host" ? "host and tiles" : "tiles") },
    { title: "Bytes", value: (it) => it.bytes },
    { title: "Cycles", value: (it) => it.phase.spans[0][4] - it.phase.spans[0][3] },
  ];
  const end = (title, side) => ({ title, text: true, value: (it) => tileRange(...it[side]) });
  const pairColumns = [end("From", "from"), end("To", "to"), { title: "Bytes", value: (it) => it.bytes }];
  const listed = el("div");
  const filter = filterBox("Find a tile", (text) => {
    const has = ([first, end]) => first <= Number(text) && Number(text) < end;
    const found = pairs.filter((pair) => text === "" || has(pair.from) || has(pair.to));
    fill(listed, el("p", `${count(found.length, "pair")}, with ${count(sum(found.map((it) => it.bytes)), "byte")}`),
      table(pairColumns, found, "Bytes", text === "" ? 6 : 50));
  }, { inputMode: "numeric" });
  fill(parent,
    pairs.length > 0 && el("section", matrix,
      el("div.legend", rampKey(size(largest(pairs.map((pair) => pair.bytes))))),
      note(!hasRing && "Click to zoom. ", KEYS_HELP, isBanded && "There are so many pairs that neighbouring tiles are summed.")),
    el("section", ring, table(calls, parts, null, 8),
      parts.length > 1 && note("Calls that share tiles happen together, and share their cycles."),
      isMissing && note("The report had no room for the pairs of some of these calls."),
      !hasRing && pairs.length > 0 && [el("br"), filter, listed]));
  if (pairs.length > 0) drawMatrix(matrix, pairs);
  if (pairs.length > 0 && hasRing) drawRing(ring, pairs);
}

function showExchange(view) {
  const supersteps = movingSupersteps();
  if (supersteps.length === 0) return fill(view, el("section", note("No data left its tile in the supersteps that are listed.")));
  const [controls, title, parent] = [el("div.controls", { style: "margin: 0" }), el("h2", { role: "status" }), el("div.columns")];
  const stretches = profile.timeline.filter((event) => event.kind === "stretch" && event.supersteps[1] > event.supersteps[0]);
  const unlisted = (repeats) => sum(stretches.filter((it) => !!it.repeats === repeats).map((it) => it.supersteps[1] - it.supersteps[0]));
  fill(view, el("section", controls,
    unlisted(true) > 0 && note(`Not listed: ${count(unlisted(true), "superstep")} of loops, which repeat the trip before them.`),
    unlisted(false) > 0 && note(`Not listed: ${count(unlisted(false), "superstep")} that the timeline sums up.`)), parent);
  chosenExchange ??= Math.max(0, supersteps.findIndex((it) => it.parts.some((part) => part.phase.kind === "exchange")));
  fill(controls, title, pager(supersteps.length, chosenExchange, (position) => {
    chosenExchange = position;
    title.textContent = `Superstep ${grouped(supersteps[position].number)} of ${grouped(profile.supersteps)}`;
    drawSuperstep(parent, supersteps[position]);
  }).controls);
}

