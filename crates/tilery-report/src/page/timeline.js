// Tiles against time.

const PHASE_ACTIVITY = { compute: 0, copy: 0, exchange: 1, host: 2, barrier: 3 };
const PHASE_NAMES = { compute: "Compute", copy: "Local copy", exchange: "Exchange", host: "Host transfer", barrier: "Barrier" };
const LANE_HEIGHT = 22;
const wholeRun = () => ({ time: [0, profile.cycles], rows: [0, usedTiles.length] });
let zoom = wholeRun();

/** The plot itself. `zoom` says what it shows. */
class TimelinePlot {
  /** `reveal(cycle, row)` moves the window until it has that place. */
  constructor(holder, reveal) {
    const bars = scopeBars(eventsIn(wholeRun().time, 1));
    this.lanesAtDepth = upTo(DEEPEST_SCOPE_BAR).map((depth) => largest(bars.map((it) => (it.depth === depth ? it.row + 1 : 0))));
    const lanes = sum(this.lanesAtDepth);
    this.place = { row: zoom.rows[0], cycle: Math.floor(zoom.time[0]) };
    this.left = 30 + 8 * String(usedTiles.at(-1)).length + 16;
    this.top = 30 + lanes * LANE_HEIGHT + (lanes ? 4 : 0);
    this.width = widthOf(holder) - this.left - 4;
    this.height = clamp(usedTiles.length * 64, 64, 440);
    this.pen = addCanvas(holder, "Timeline", widthOf(holder), this.top + this.height + 2);
    explain(this.pen.canvas, (x, y) => this.describe(x, y), (across, down) => this.walk(across, down, reveal));
  }

  x = (cycle) => clamp(((cycle - zoom.time[0]) / (zoom.time[1] - zoom.time[0])) * this.width, 0, this.width);
  share = (tile) => clamp((usedBefore[tile] - zoom.rows[0]) / (zoom.rows[1] - zoom.rows[0]), 0, 1);
  cycleAt = (x) => zoom.time[0] + clamp((x - this.left) / this.width, 0, 1) * (zoom.time[1] - zoom.time[0]);
  rowAt = (y) => zoom.rows[0] + clamp((y - this.top) / this.height, 0, 0.999999) * (zoom.rows[1] - zoom.rows[0]);

  draw() {
    const { pen } = this;
    this.events = eventsIn(zoom.time, this.width);
    this.bars = scopeBars(this.events, this.lanesAtDepth);
    pen.clearRect(0, 0, this.left + this.width + 4, this.top + this.height + 2);
    pen.save();
    pen.translate(this.left, this.top);
    pen.drawImage(this.raster().picture(this.height), 0, 0);
    this.drawMarks();
    this.drawAxes();
    for (const { label, lane, start, end } of this.bars) {
      const [x, y, width] = [this.x(start), 30 - this.top + lane * LANE_HEIGHT, this.x(end) - this.x(start)];
      box(pen, colour("wait"), x, y, Math.max(0.5, width - 1), LANE_HEIGHT - 3);
      if (width > 24) write(pen, label, x + 4, y + 10, { paint: colour("ink"), room: width - 5 });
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
    const activity = activityAt(this.events, tile, cycle);
    return activity ? describeActivity(activity, tile, cycle) : [`Tile ${tile} has finished`];
  }

  /** A step across is one span of the tile, and a step down is one tile. */
  walk(across, down, reveal) {
    const { place } = this;
    place.row = clamp(place.row + down, 0, usedTiles.length - 1);
    const tile = usedTiles[place.row];
    const within = (cycle) => clamp(cycle, 0, tiles.cycles[tile] - 1);
    for (const _ of upTo(Math.abs(across))) {
      const [from, to] = exactActivityAt(tile, within(place.cycle))?.cycles ?? [place.cycle, place.cycle + 1];
      place.cycle = within(across > 0 ? to : from - 1);
    }
    const [cycle, activity] = [within(place.cycle), exactActivityAt(tile, within(place.cycle))];
    reveal(cycle, place.row);
    const [from, to] = (activity?.cycles ?? [cycle, cycle]).map(this.x);
    const y = this.top + ((place.row + 0.5 - zoom.rows[0]) * this.height) / (zoom.rows[1] - zoom.rows[0]);
    return [this.left + (from + to) / 2, y, activity && describeActivity(activity, tile, cycle)];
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
    // Zooming out brings the tiles back too, and all of them by the time that it shows the whole run.
    const rows = zoom.rows[1] - zoom.rows[0];
    const more = wanted === profile.cycles ? usedTiles.length : Math.ceil(rows * Math.max(1, factor));
    look(around - ((around - zoom.time[0]) * wanted) / length(), wanted, rowsAround(zoom.rows[0] + rows / 2, more));
  };
  function rowsAround(middle, wanted) {
    const rows = Math.min(wanted, usedTiles.length);
    const first = clamp(Math.round(middle - rows / 2), 0, usedTiles.length - rows);
    return [first, first + rows];
  }
  function reveal(cycle, row) {
    const has = ([first, end], at) => first <= at && at < end;
    if (has(zoom.time, cycle) && has(zoom.rows, row)) return;
    const rows = has(zoom.rows, row) ? zoom.rows : rowsAround(row + 0.5, zoom.rows[1] - zoom.rows[0]);
    look(has(zoom.time, cycle) ? zoom.time[0] : cycle - length() / 2, length(), rows);
  }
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
      KEYS_HELP, "Plus and minus zoom. ",
      profile.supersteps > 100 && "Where there is too much to draw, each stripe is as wide as its share of the time. ",
      usedTiles.length < device.tiles && "Idle tiles are left out.")));
  const plot = new TimelinePlot(holder, reveal);
  const canvas = plot.pen.canvas;
  holder.append(selection);

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    hideTip();
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / plot.width);
    else scale(2 ** (event.deltaY / (event.deltaMode ? 6 : 200)), plot.cycleAt(event.offsetX));
  }, { passive: false });
  canvas.ondblclick = reset;
  canvas.onkeydown = ({ key, ctrlKey, metaKey }) => {
    const factor = { "+": 0.25, "=": 0.25, "-": 4 }[key];
    if (factor && !ctrlKey && !metaKey) scale(factor, clamp(plot.place.cycle, ...zoom.time));
  };
  canvas.onpointerdown = ({ offsetX, offsetY, shiftKey, pointerId, pointerType, button }) => {
    if (button !== 0 || pointerType === "touch") return;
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

