// The step-through: a column for each tile, a row for each array, and arrows for what moves.

const MOST_HELD_ROWS = 6;
const PLAY_MILLISECONDS = 1400;
let chosenFrame = 0;

/** The supersteps, and for each array its name and the frames in which it is made and last read. */
function storyboard({ arrays, steps }) {
  const frames = [...Map.groupBy(steps, (step) => step.superstep)].map(([number, steps]) => ({ number, steps }));
  const cast = arrays.map((array) => ({ ...array, made: -1, lastRead: -1, isOnHost: array.shards[0]?.[0] === null }));
  frames.forEach((frame, position) => {
    for (const { operands, results, moves } of frame.steps) {
      for (const id of operands) Object.assign(cast[id], { lastRead: position }, moves.length > 0 && { travels: true });
      for (const id of results) Object.assign(cast[id], { made: position, travels: true });
    }
  });
  const letters = (index) => (index >= 26 ? letters(Math.floor(index / 26) - 1) : "") + String.fromCharCode(65 + (index % 26));
  const digits = digitsThatDiffer(arrays.flatMap((array) => array.shards.flatMap(([, elements]) => elements)));
  let named = 0;
  for (const array of cast) {
    array.isNumber = array.isOnHost && array.shape.length === 0 && !array.travels;
    array.shorten = (text) => shortNumber(text, digits.get(text));
    array.name = array.isNumber ? array.shorten(array.shards[0][1][0] ?? "") : letters(named++);
  }
  return { frames, cast };
}

const isFloat = (text) => /^-?\d.*[.e]/.test(text);
const shortNumber = (text, digits) => (isFloat(text) ? String(Number(Number(text).toPrecision(digits))) : text);

/** For each float, four digits or more: all of its whole part, and enough to tell it from the others. */
function digitsThatDiffer(texts) {
  const floats = [...new Set(texts)].filter(isFloat).sort((a, b) => a - b);
  return new Map(floats.map((text, position) => {
    const neighbours = [floats[position - 1], floats[position + 1]].filter((it) => it && Number(it) !== Number(text));
    let digits = Math.abs(text) < 1e9 ? Math.max(4, String(Math.trunc(Math.abs(text))).length) : 4;
    while (digits < 17 && neighbours.some((it) => shortNumber(it, digits) === shortNumber(text, digits))) digits++;
    return [text, digits];
  }));
}

/** The first elements of a shard, in the rows of its last axis if those are short. */
function shardBox({ shape, shorten }, elements, tint, isCrowded) {
  const [rowLength, total] = [shape.at(-1) ?? 1, shape.reduce((a, b) => a * b, 1)];
  const columns = clamp(rowLength <= 8 ? rowLength : isCrowded ? 2 : 4, 1, 8);
  const shown = total <= elements.length ? elements : elements.slice(0, 2 * columns - 1);
  return el("div.shard", { style: `--tint: var(--${tint}); grid-template-columns: repeat(${columns}, auto)` },
    shown.map((text) => el("span", { title: text }, shorten(text))),
    shown.length < total && el("span", { title: count(total, "element") }, "…"));
}

function drawFrame(parent, { frames, cast }, position) {
  const places = [...(cast.some((array) => array.isOnHost && !array.isNumber) ? [null] : []), ...profile.values.tiles];
  const board = el("div.board", { style: `grid-template-columns: max-content repeat(${Math.max(1, places.length)}, auto)` },
    el("div"), places.map((tile) => el("div.place", tile === null ? "host" : `tile ${tile}`)));
  const arrows = [];

  /** Returns the row's cell in each place. */
  function addRow(array, tint, step) {
    const slots = new Map(places.map((tile) => [tile, el("div.slot",
      array.shards.filter(([at]) => at === tile).map(([, elements]) => shardBox(array, elements, tint, places.length > 6)))]));
    const call = step && ` = ${step.label}(${step.operands.map((id) => cast[id].name).join(", ")})`;
    board.append(el("div.call", { title: step?.source ?? "" }, el("b", array.name), call,
      source(`${array.dtype}[${array.shape}]${step ? ` · ${step.source.split(/[\\/]/).at(-1)}` : ""}`)), ...slots.values());
    return slots;
  }
  const caption = (text) => board.append(el("div.caption", text));

  const { steps } = frames[position];
  const sourcesOf = (step) => [...new Set(step.moves.map(([operand]) => step.operands[operand]))];
  const [sent, read] = [new Set(steps.flatMap(sourcesOf)), new Set(steps.flatMap((step) => step.operands))];
  const held = upTo(cast.length).filter((id) =>
    cast[id].made < position && cast[id].lastRead >= position && !cast[id].isOnHost && !sent.has(id));
  const shown = [...held.filter((id) => read.has(id)), ...held.filter((id) => !read.has(id)).slice(-MOST_HELD_ROWS)];
  if (shown.length > 0) caption("Already there");
  for (const id of shown) addRow(cast[id], "wait");

  let isComputing = false;
  for (const step of steps) {
    if (step.moves.length > 0) {
      caption("Exchange");
      const rows = new Map(sourcesOf(step).map((id) => [id, addRow(cast[id], "wait")]));
      board.append(el("div.gap"));
      const tint = step.moves.some((move) => move.includes(null)) ? "host" : "exchange";
      const targets = addRow(cast[step.results[0]], tint, step);
      step.moves.forEach(([operand, from, to], move) => {
        const [left, reached] = step.shards?.[move] ?? [0, 0];
        const source = rows.get(step.operands[operand]).get(from);
        arrows.push([source?.children[left], targets.get(to)?.children[reached], from === to ? "wait" : tint]);
      });
    } else if (step.results.length === 0) {
      caption(step.label);
    } else {
      if (!isComputing) caption("On each tile");
      for (const id of step.results) addRow(cast[id], "compute", step);
    }
    isComputing = step.moves.length === 0 && step.results.length > 0;
  }

  fill(parent, board);
  const origin = board.getBoundingClientRect();
  const pen = addCanvas(board, count(arrows.length, "arrow"), origin.width, origin.height);
  for (const [from, to, tint] of arrows.filter(([from, to]) => from && to)) {
    to.title = `From ${from.innerText.split(/\s+/).join(" ")}`;
    const [start, end] = [from, to].map((shard) => shard.getBoundingClientRect());
    const lean = clamp((end.x - start.x) / 14, -Math.min(start.width, end.width) / 2.5, Math.min(start.width, end.width) / 2.5);
    const point = (shard, x, y) => [shard.x + shard.width / 2 + x - origin.x, y - origin.y];
    arrow(pen, [point(start, lean, start.bottom + 1), point(end, -lean, end.top - 2)], colour(tint));
  }
}

function showSteps(view) {
  const { values } = profile;
  if (!values?.steps.length) {
    return fill(view, el("section", el("h2", "No values were recorded"),
      "To play a small program one superstep at a time, run it under ", el("code", "device.profile(values=True)"),
      " in Python, or ", el("code", "device.record_values()"), " in Rust."));
  }
  const story = storyboard(values);
  const [controls, title, parent] = [el("div.controls"), el("h2", { role: "status" }), el("div.scroll")];
  fill(view, el("section", controls, parent, note(
    "Coloured arrows are data that moves. Grey ones stay on their tile. Point at a number for all its digits. ",
    values.tiles.length < usedTiles.length && `This shows ${values.tiles.length} of ${count(usedTiles.length, "tile")}. `,
    values.truncated && `Only the first ${count(values.steps.length, "operation")} are kept.`)));
  const { controls: paging, go } = pager(story.frames.length, chosenFrame, (position) => {
    const { number } = story.frames[(chosenFrame = position)];
    title.textContent = number ? `Superstep ${grouped(number)} of ${grouped(profile.supersteps)}` : "Before the first superstep";
    drawFrame(parent, story, position);
  });

  let timer = null;
  const isAtEnd = () => chosenFrame === story.frames.length - 1;
  const play = button("Play", () => {
    if (timer) return pause();
    if (isAtEnd()) go(0);
    play.textContent = "Pause";
    timer = setInterval(() => {
      if (play.isConnected) go(chosenFrame + 1);
      if (!play.isConnected || isAtEnd()) pause();
    }, PLAY_MILLISECONDS);
  });
  function pause() {
    clearInterval(timer);
    [timer, play.textContent] = [null, "Play"];
  }
  fill(controls, title, paging, play);
}

