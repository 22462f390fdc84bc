// Tiles against time.
//
// Spans are summed into a raster, so a pixel shows the true mix of whatever lies under it.

const PHASE_ACTIVITY = { compute: 0, copy: 0, exchange: 1, host: 2, barrier: 3 };
const PHASE_NAMES = { compute: "Compute", copy: "Local copy", exchange: "Exchange", host: "Host transfer", barrier: "Barrier" };
const MOST_SCOPE_LANES = 4;
const LANE_HEIGHT = 22;
/** A folded loop is drawn trip by trip once a trip is this wide, and the spans are few enough. */
const NARROWEST_TRIP = 5;
const MOST_UNFOLDED_SPANS = 100_000;

const wholeRun = () => ({ time: [0, profile.cycles], rows: [0, usedTiles.length] });
let zoom = wholeRun();

/** For each op, its scopes from the outermost in. A `/` counts only where scopes really branch. */
function scopeChains() {
  const scopes = new Set(ops.map((op) => op.scope));
  const prefixes = (scope) => [...scope.matchAll(/\/|$/g)].map((match) => scope.slice(0, match.index));
  const children = new Map();
  for (const chain of [...scopes].filter(Boolean).map(prefixes)) {
    chain.forEach((prefix, depth) => children.set(prefix, (children.get(prefix) ?? new Set()).add(chain[depth + 1])));
  }
  const isReal = (prefix) => scopes.has(prefix) || children.get(prefix).size > 1;
  return ops.map((op) => (op.scope ? prefixes(op.scope).filter(isReal) : []));
}

function withExtent(item) {
  const [begins, starts, ends] = item.kind === "stretch" ? [2, 2, 3] : [2, 3, 4];
  const least = (field) => item.spans.reduce((low, span) => Math.min(low, span[field]), Infinity);
  return Object.assign(item, { begin: least(begins), start: least(starts), end: largest(item.spans.map((it) => it[ends])) });
}

/** The spans of the trip that a stretch repeats, each with how far it moves on every trip. */
function movingSpans(phase, stretch) {
  let next = 0;
  return phase.spans.flatMap(([first, end, ...times]) => {
    while (stretch.spans[next]?.[1] <= first) next++;
    const pieces = [];
    for (let at = next; stretch.spans[at]?.[0] < end; at++) {
      const [from, to, before, after] = stretch.spans[at];
      pieces.push({ tiles: [Math.max(first, from), Math.min(end, to)], times, shift: (after - before) / stretch.repeats[1] });
    }
    return pieces;
  });
}

let timelineEvents;

function prepareTimeline() {
  const chains = scopeChains();
  const shared = (all) => all[0].filter((scope, depth) => all.every((chain) => chain[depth] === scope));
  return profile.timeline.map((event, position, all) => {
    event.scopes = event.parts ? shared(event.parts.map((part) => chains[part.op])) : [];
    if (event.repeats) {
      event.trip = all.slice(position - event.repeats[0], position).map((phase) => [phase, movingSpans(phase, event)]);
      event.scopes = shared(event.trip.map(([phase]) => phase.scopes));
    }
    return withExtent(event);
  });
}

/** The phases of the trips of a folded loop that lie in a window, if they can be told apart. */
function unfold(stretch, [from, to], width) {
  const times = stretch.repeats[1];
  let [first, last] = [times, 1];
  for (const [, , before, after] of stretch.spans) {
    const shift = (after - before) / times;
    if ((shift * width) / (to - from) < NARROWEST_TRIP) return null;
    first = Math.min(first, Math.max(1, Math.floor((from - before) / shift)));
    last = Math.max(last, Math.min(times, Math.ceil((to - before) / shift) + 1));
  }
  if ((last - first + 1) * sum(stretch.trip.map(([, spans]) => spans.length + 1)) > MOST_UNFOLDED_SPANS) return null;
  const supersteps = (stretch.supersteps[1] - stretch.supersteps[0]) / times;
  return upTo(last - first + 1).flatMap((offset) => stretch.trip.map(([phase, moving]) => {
    const trip = first + offset;
    const spans = moving.map((it) => [...it.tiles, ...it.times.map((cycle) => cycle + it.shift * trip)]);
    return withExtent({ ...phase, spans, superstep: phase.superstep + supersteps * trip });
  }));
}

function eventsIn(time, width) {
  timelineEvents ??= prepareTimeline();
  const overlaps = (event) => event.end > time[0] && event.begin < time[1];
  return timelineEvents.filter(overlaps).flatMap((it) => (it.trip && unfold(it, time, width)) ?? it).filter(overlaps);
}

/** A bar for each unbroken visit to a scope, in the highest lane that is free. */
function scopeBars(events) {
  const [bars, laneEnds] = [[], []];
  let open = [];
  for (const { scopes, start, end } of events) {
    open = scopes.map((name, depth) => {
      if (open[depth]?.name === name) return Object.assign(open[depth], { end: Math.max(open[depth].end, end) });
      bars.push({ name, depth, start, end });
      return bars.at(-1);
    });
  }
  for (const it of bars) {
    for (it.lane = it.depth; laneEnds[it.lane] > it.start && it.lane < MOST_SCOPE_LANES; ) it.lane++;
    laneEnds[it.lane] = it.end;
  }
  return bars.filter((it) => it.lane < MOST_SCOPE_LANES);
}

/** Sums rectangles with fractional edges, in a channel for each activity and one for what is too fine to draw. */
class Raster {
  static CHANNELS = 5;
  static HATCH = 12;

  constructor(width, rows) {
    Object.assign(this, { width, rows, line: (width + 2) * Raster.CHANNELS });
    // For each row that differs from the one above: by how much, as differences from left to right.
    this.changes = Array(rows + 2).fill(null);
  }

  add(channel, weight, [left, right], [top, bottom]) {
    if (right <= left || bottom <= top || weight === 0) return;
    this.corner(channel, weight, left, top);
    this.corner(channel, -weight, right, top);
    this.corner(channel, -weight, left, bottom);
    this.corner(channel, weight, right, bottom);
  }

  corner(channel, weight, x, y) {
    const [row, down, across] = [Math.floor(y), y % 1, x % 1];
    const at = Math.floor(x) * Raster.CHANNELS + channel;
    for (let below = 0; below < (down > 0 ? 2 : 1); below++) {
      const changes = (this.changes[row + below] ??= new Float64Array(this.line));
      const amount = weight * (below ? down : 1 - down);
      changes[at] += amount * (1 - across);
      changes[at + Raster.CHANNELS] += amount * across;
    }
  }

  picture(height) {
    const { CHANNELS, HATCH } = Raster;
    const [image, sums, bytes] = [new ImageData(this.width, height), new Float64Array(this.line), this.width * 4];
    for (let y = 0, row = 0, lastChange = 0; y < height; y++) {
      for (; row <= ((y + 0.5) * this.rows) / height; row++) {
        const changes = this.changes[row];
        if (!changes) continue;
        for (let at = CHANNELS; at < this.line; at++) changes[at] += changes[at - CHANNELS];
        for (let at = 0; at < this.line; at++) sums[at] += changes[at];
        lastChange = y;
      }
      if (y - lastChange >= HATCH) image.data.copyWithin(y * bytes, (y - HATCH) * bytes, (y - HATCH + 1) * bytes);
      else this.paint(image.data.subarray(y * bytes, (y + 1) * bytes), sums, y);
    }
    const canvas = el("canvas", { width: this.width, height });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }

  /** What is too fine is hatched, since blending compute with exchange would give the grey of waiting. */
  paint(pixels, sums, y) {
    const { CHANNELS, HATCH } = Raster;
    const [paints, ground] = [ACTIVITIES.map(rgb), rgb("empty")];
    for (let x = 0, at = 0; x < this.width; x++, at += CHANNELS) {
      const stripe = sums[at + 4] > 0.75 ? (x + y) % HATCH : -1;
      let red = ground[0], green = ground[1], blue = ground[2];
      for (let kind = 0, edge = 0; kind < 4; kind++) {
        let share = sums[at + kind];
        if (share < 1e-4) continue;
        if (stripe >= 0) share = Math.max(0, Math.min(edge + share * HATCH, stripe + 1) - Math.max(edge, stripe));
        edge += sums[at + kind] * HATCH;
        red += share * (paints[kind][0] - ground[0]);
        green += share * (paints[kind][1] - ground[1]);
        blue += share * (paints[kind][2] - ground[2]);
      }
      pixels[4 * x] = red;
      pixels[4 * x + 1] = green;
      pixels[4 * x + 2] = blue;
      pixels[4 * x + 3] = 255;
    }
  }
}

function stretchShares([, , start, end, ...busy]) {
  const shares = busy.map((cycles) => cycles / Math.max(1, end - start));
  return [...shares, Math.max(0, 1 - sum(shares))];
}

const phaseLabel = (phase) => [...new Set(phase.parts.map((part) => ops[part.op].operation))].join(", ");
const isGuessed = (phase) => phase.kind === "compute" && ops[phase.parts[0].op].parts.lacks_estimate;

function describeEvent(event, span, tile, cycle) {
  if (event.kind === "stretch") {
    const shares = stretchShares(span).map((share, kind) => share > 0 && `${ACTIVITY_NAMES[kind]} ${percent(share)}`);
    return [
      event.repeats ? `${grouped(event.repeats[1])} more trips of a loop: zoom in to see each` : "Summed up, to bound the report's size",
      `Tile ${tile}, after superstep ${grouped(event.supersteps[0])} and up to ${grouped(event.supersteps[1])}`,
      cyclesAndTime(span[3] - span[2]) + partlyGuessed,
      shares.filter(Boolean).join(" · "),
    ];
  }
  const [, , ready, start, end] = span;
  const calls = event.parts.slice(0, 6).map(({ op, bytes }) =>
    [opLabel(ops[op]) + (bytes ? `, ${size(bytes)}` : ""), source(opSource(ops[op]))]);
  return [
    cycle < start
      ? `Waiting for ${cyclesAndTime(start - ready)}, before`
      : `${PHASE_NAMES[event.kind]}: ${cyclesAndTime(end - start)}${guessMark(isGuessed(event))}`,
    calls,
    event.parts.length > calls.length && `and ${event.parts.length - calls.length} more`,
    `Tile ${tile}, superstep ${grouped(event.superstep)}`,
  ];
}

/** The plot itself. `zoom` says what it shows. */
class TimelinePlot {
  constructor(holder) {
    const lanes = largest(scopeBars(eventsIn(wholeRun().time, 1)).map((it) => it.lane + 1));
    this.left = 30 + 8 * String(usedTiles.at(-1)).length + 16;
    this.top = 30 + lanes * LANE_HEIGHT + (lanes ? 4 : 0);
    this.width = widthOf(holder) - this.left - 4;
    this.height = clamp(usedTiles.length * 64, 64, 440);
    this.pen = addCanvas(holder, "Timeline", widthOf(holder), this.top + this.height + 2);
    explain(this.pen.canvas, (x, y) => this.describe(x, y));
  }

  x = (cycle) => clamp(((cycle - zoom.time[0]) / (zoom.time[1] - zoom.time[0])) * this.width, 0, this.width);
  share = (tile) => clamp((usedBefore[tile] - zoom.rows[0]) / (zoom.rows[1] - zoom.rows[0]), 0, 1);
  cycleAt = (x) => zoom.time[0] + clamp((x - this.left) / this.width, 0, 1) * (zoom.time[1] - zoom.time[0]);
  rowAt = (y) => zoom.rows[0] + clamp((y - this.top) / this.height, 0, 0.999999) * (zoom.rows[1] - zoom.rows[0]);

  draw() {
    const { pen } = this;
    this.events = eventsIn(zoom.time, this.width);
    this.bars = scopeBars(this.events);
    pen.clearRect(0, 0, this.left + this.width + 4, this.top + this.height + 2);
    pen.save();
    pen.translate(this.left, this.top);
    pen.drawImage(this.raster().picture(this.height), 0, 0);
    this.drawMarks();
    this.drawAxes();
    for (const { name, lane, start, end } of this.bars) {
      const [x, y, width] = [this.x(start), 30 - this.top + lane * LANE_HEIGHT, this.x(end) - this.x(start)];
      box(pen, colour("wait"), x, y, Math.max(0.5, width - 1), LANE_HEIGHT - 3);
      if (width > 24) write(pen, name, x + 4, y + 10, { paint: colour("ink"), room: width - 5 });
    }
    pen.restore();
  }

  raster() {
    const raster = new Raster(this.width, Math.min(this.height, zoom.rows[1] - zoom.rows[0]));
    for (const { kind, spans } of this.events) {
      for (const span of spans) {
        const rows = [this.share(span[0]) * raster.rows, this.share(span[1]) * raster.rows];
        const first = [this.x(span[2]), this.x(span[3])];
        if (kind === "stretch") {
          [...stretchShares(span), 1].forEach((share, channel) => raster.add(channel, share, first, rows));
        } else {
          raster.add(3, 1, first, rows);
          raster.add(PHASE_ACTIVITY[kind], 1, [first[1], this.x(span[4])], rows);
          if (this.x(span[4]) - first[0] < 0.7) raster.add(4, 1, [first[0], this.x(span[4])], rows);
        }
      }
    }
    return raster;
  }

  /** Syncs, edges and labels, wherever there is room for them. */
  drawMarks() {
    const { pen, height } = this;
    const [rows, labels] = [zoom.rows[1] - zoom.rows[0], []];
    const phases = this.events.filter((event) => event.parts);
    const isSync = (phase) => PHASE_ACTIVITY[phase.kind] > 0;
    const syncs = phases.filter(isSync).map((phase) => this.x(phase.start));
    const isApart = (index) => !(syncs[index + 4] - syncs[index] < 24 || syncs[index] - syncs[index - 4] < 24);
    let index = 0;
    for (const phase of phases) {
      const showsSync = isSync(phase) && isApart(index++) && phase.start >= zoom.time[0] && phase.start < zoom.time[1];
      for (const [first, past, , start, end] of phase.spans) {
        const [x, y] = [this.x(start), this.share(first) * height];
        const [wide, tall] = [this.x(end) - x, this.share(past) * height - y];
        if (showsSync) box(pen, colour("ink"), x - 0.75, y, 1.5, tall);
        else if (wide > 12 && x > 0) box(pen, colour("card"), x, y, 0.7, tall);
      }
      labels.push(...this.labelPlaces(phase).map((place) => [phase, ...place]));
    }
    const hasLines = height / rows >= 8;
    for (let row = 1; hasLines && row < rows; row++) box(pen, colour("card"), 0, (row * height) / rows - 1, this.width, 2);
    for (const [phase, x, y, wide, tall] of labels) {
      const paint = { exchange: DARK_INK, barrier: colour("ink") }[phase.kind] ?? "#fff";
      const text = phaseLabel(phase) + guessMark(isGuessed(phase));
      if (pen.measureText(text).width < wide - 10 || tall < 2 * wide) {
        write(pen, text, x + 6, y, { paint, room: wide - 10 });
        continue;
      }
      pen.rotate(-Math.PI / 2);
      write(pen, text, -y, x + wide / 2, { align: "center", paint, room: tall - 10 });
      pen.rotate(Math.PI / 2);
    }
  }

  /** Where a phase has room for its name: once in each row if rows are tall, or else in each block. */
  labelPlaces(phase) {
    if (this.x(phase.end) - this.x(phase.start) < 18) return [];
    const rowHeight = this.height / (zoom.rows[1] - zoom.rows[0]);
    const blocks = [];
    for (const [first, past, , start, end] of phase.spans) {
      const [top, bottom, last] = [this.share(first) * this.height, this.share(past) * this.height, blocks.at(-1)];
      if (last?.start === start && last.end === end && last.bottom === top) last.bottom = bottom;
      else blocks.push({ start, end, top, bottom });
    }
    return blocks.flatMap(({ start, end, top, bottom }) => {
      const [wide, tall] = [this.x(end) - this.x(start), rowHeight >= 15 ? rowHeight : bottom - top];
      if (wide < 18 || bottom - top < 15) return [];
      return upTo(Math.round((bottom - top) / tall)).map((line) => [this.x(start), top + (line + 0.5) * tall, wide, tall]);
    });
  }

  drawAxes() {
    const { pen, top, width, height } = this;
    write(pen, "cycle", -12, 12 - top, { align: "right" });
    for (const cycle of ticks(...zoom.time, width / 130)) {
      if (this.x(cycle) > width - 8 * grouped(cycle).length) break;
      box(pen, colour("faint"), this.x(cycle), 5 - top, 1, 21);
      write(pen, grouped(cycle), this.x(cycle) + 5, 12 - top);
    }
    const [first, end] = zoom.rows;
    for (const row of ticks(first, end - 1, height / (end - first <= 24 ? 16 : 44))) {
      write(pen, `tile ${usedTiles[row]}`, -8, clamp(((row - first + 0.5) * height) / (end - first), 7, height - 7), { align: "right" });
    }
  }

  describe(x, y) {
    const [cycle, tile] = [this.cycleAt(x), usedTiles[Math.floor(this.rowAt(y))]];
    if (x < this.left) return null;
    if (y < this.top) {
      const found = this.bars.find((it) => it.lane === Math.floor((y - 30) / LANE_HEIGHT) && it.start <= cycle && cycle < it.end);
      return found && [found.name, `Scope, cycles ${grouped(found.start)} to ${grouped(found.end)}`];
    }
    for (const event of this.events.filter((it) => it.begin <= cycle && cycle < it.end)) {
      const ends = event.kind === "stretch" ? 3 : 4;
      const span = event.spans.find((it) => it[0] <= tile && tile < it[1] && it[2] <= cycle && cycle < it[ends]);
      if (span) return describeEvent(event, span, tile, cycle);
    }
    return [`Tile ${tile} has finished`];
  }
}

function showTimeline(view) {
  if (usedTiles.length === 0) return fill(view, el("section", note("No tile did any work.")));
  const [holder, status, selection] = [el("div.plot"), el("span", { role: "status" }), el("div.selection", { hidden: true })];
  const length = () => zoom.time[1] - zoom.time[0];
  const middle = () => zoom.time[0] + length() / 2;
  const pan = (share) => look(zoom.time[0] + share * length(), length());
  const scale = (factor, around = middle()) => {
    const wanted = clamp(length() * factor, 8, profile.cycles);
    look(around - ((around - zoom.time[0]) * wanted) / length(), wanted);
  };
  const reset = () => look(0, profile.cycles, wholeRun().rows);
  const onDevice = eventsIn(wholeRun().time, 1).filter((event) => event.kind !== "host");
  const skipHost = () => {
    const first = onDevice.reduce((low, event) => Math.min(low, event.start), Infinity);
    look(first, largest(onDevice.map((event) => event.end)) - first);
  };
  let isPending = false;
  function look(from, wanted, rows = zoom.rows) {
    const cycles = Math.min(Math.max(wanted, 8, profile.cycles / 2 ** 44), profile.cycles);
    const start = clamp(from, 0, profile.cycles - cycles);
    zoom = { time: [start, start + cycles], rows };
    status.textContent = `Cycles ${grouped(start)} to ${grouped(start + cycles)}, ${tileRange(usedTiles[rows[0]], usedTiles[rows[1] - 1] + 1)}`;
    if (isPending) return;
    isPending = true;
    requestAnimationFrame(() => {
      isPending = false;
      plot.draw();
    });
  }

  fill(view, el("section",
    el("div.controls", el("h2", "Timeline"), status,
      button("←", () => pan(-0.4)), button("→", () => pan(0.4)),
      button("Zoom in", () => scale(0.25)), button("Zoom out", () => scale(4)), button("Reset", reset),
      summary.host_bytes > 0 && onDevice.length > 0 && button("Skip the host", skipHost)),
    holder,
    el("div.legend", ACTIVITIES.map((name, kind) => key(name, ACTIVITY_NAMES[kind])),
      el("span", el("i", { style: "width: 2px; background: var(--ink)" }), "Barrier or sync")),
    note("Scroll to zoom, or drag a box. Drag with Shift to move. Scopes are the bars above the tiles. ",
      profile.supersteps > 100 && "Where there is too much to draw, each stripe is as wide as its share of the time. ",
      usedTiles.length < device.tiles && "Idle tiles are left out.")));
  const plot = new TimelinePlot(holder);
  const canvas = plot.pen.canvas;
  holder.append(selection);

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    tooltip.hidden = true;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / plot.width);
    else scale(2 ** (event.deltaY / (event.deltaMode ? 6 : 200)), plot.cycleAt(event.offsetX));
  }, { passive: false });
  canvas.ondblclick = reset;
  canvas.onpointerdown = ({ offsetX, offsetY, shiftKey, pointerId, button }) => {
    if (button !== 0) return;
    canvas.setPointerCapture(pointerId);
    const before = zoom;
    const corners = (event) => [[offsetX, event.offsetX], [offsetY, event.offsetY]].map((it) => it.sort((a, b) => a - b));
    canvas.onpointermove = (event) => {
      if (shiftKey) {
        const rows = before.rows[1] - before.rows[0];
        const first = clamp(Math.round(before.rows[0] + ((offsetY - event.offsetY) / plot.height) * rows), 0, usedTiles.length - rows);
        return look(before.time[0] + ((offsetX - event.offsetX) / plot.width) * length(), length(), [first, first + rows]);
      }
      const [[left, right], [top, bottom]] = corners(event);
      selection.style = `left: ${left}px; top: ${top}px; width: ${right - left}px; height: ${bottom - top}px`;
      selection.hidden = false;
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      selection.hidden = true;
      const [xs, ys] = corners(event);
      if (shiftKey || event.type !== "pointerup" || xs[1] - xs[0] < 5) return;
      const [from, to] = xs.map(plot.cycleAt);
      const [first, last] = ys.map((y) => Math.floor(plot.rowAt(y)));
      look(from, to - from, ys[1] - ys[0] < 12 ? zoom.rows : [first, last + 1]);
    };
  };
  plot.draw();
  look(zoom.time[0], length());
}

