// Memory over the program: the live bytes, the arrays at the peak, and a tile's addresses.

const BYTE_AXIS = 76;
const showsCapacity = () => chosen.Capacity ?? peakBytes > device.tile_bytes / 4;

function blocksOn(tile) {
  const layout = memory.layouts[tileLayouts[tile] - 1];
  return layout?.map(([array, born, died, bytes, offset]) => ({ ...memory.arrays[array], array, born, died, bytes, offset }));
}

/** The blocks alive at a moment, with their addresses. A program's lie above the eager arrays. */
function placedAt(blocks, moment) {
  const alive = blocks.filter((block) => block.born <= moment && moment < block.died);
  let top = 0;
  const eager = alive.filter((block) => block.offset === null).map((block) => [block, (top += block.bytes) - block.bytes]);
  return [...eager, ...alive.filter((block) => block.offset !== null).map((block) => [block, top + block.offset])];
}

/** Each moment at which some blocks come or go, with the bytes that are alive from then on. */
function liveChanges(blocks) {
  const changes = Map.groupBy(blocks.flatMap((it) => [[it.born, it.bytes], [it.died, -it.bytes]]), ([moment]) => moment);
  let live = 0;
  return [...changes].sort(([a], [b]) => a - b).map(([moment, all]) => [moment, (live += sum(all.map(([, bytes]) => bytes)))]);
}

const arrayColour = (array) => `oklch(0.78 0.1 ${(250 + array * 137.5) % 360})`;

/** A canvas with bytes upwards, from 0 to a little over `most`, and the program's order across. */
function bytePlot(holder, label, most, height) {
  const width = widthOf(holder) - BYTE_AXIS;
  const pen = addCanvas(holder, label, widthOf(holder), height + 26);
  const ceiling = Math.max(8, most * 1.12);
  const y = (bytes) => height * (1 - bytes / ceiling);
  pen.translate(BYTE_AXIS, 0);
  for (const bytes of ticks(0, ceiling * 0.97, height / 36, true)) {
    box(pen, colour("line"), 0, y(bytes), width, 1);
    write(pen, size(bytes), -8, y(bytes), { align: "right" });
  }
  write(pen, "allocations and frees, in the order of the program →", width / 2, height + 17, { align: "center", room: width });
  function drawCapacity() {
    if (device.tile_bytes > ceiling) return;
    for (let x = 0; x < width; x += 12) box(pen, colour("bad"), x, y(device.tile_bytes) - 1, 7, 2);
    write(pen, `capacity ${size(device.tile_bytes)}`, 4, y(device.tile_bytes) - 10, { paint: colour("bad") });
  }
  return { pen, width, y, drawCapacity };
}

function showAddresses(parent, tile, title, facts = "") {
  const [holder, blocks] = [el("div"), blocksOn(tile)];
  const isCut = memory.complete_until < memory.moments;
  fill(parent, el("section", el("h2", title), holder, note(facts,
    !blocks && "The report had no room for this tile's allocations.",
    blocks?.length === 0 && "Nothing is allocated here.",
    blocks?.length > 0 && isCut && "This shows the start of a long run, and then its peak.")));
  if (!blocks?.length) return;

  const moments = upTo(Math.min(memory.complete_until, widthOf(holder)))
    .map((column, _, all) => Math.floor((column * memory.complete_until) / all.length));
  if (!moments.includes(memory.peak_moment)) moments.push(memory.peak_moment);
  moments.sort((a, b) => a - b);
  const [patches, latest] = [[], new Map()];
  moments.forEach((moment, column) => {
    for (const [block, address] of placedAt(blocks, moment)) {
      if (latest.get(block)?.address !== address) {
        patches.push({ block, address, first: column });
        latest.set(block, patches.at(-1));
      }
      latest.get(block).end = column + 1;
    }
  });

  const top = largest(patches.map((it) => it.address + it.block.bytes));
  const { pen, width, y, drawCapacity } = bytePlot(holder, "Allocations by address", top, 240);
  // In a long run the peak is one moment of thousands, so it gets a wide column of its own.
  const peakWidth = isCut && memory.peak_moment >= memory.complete_until ? Math.max(width / 5, width - 12 * moments.length) : 0;
  const x = (column) => column === moments.length ? width
    : (column * (width - peakWidth)) / Math.max(1, moments.length - Math.sign(peakWidth));
  const labels = [];
  for (const patch of patches) {
    const { block, address, first, end } = patch;
    const [left, upper] = [x(first), y(address + block.bytes)];
    const [wide, tall] = [x(end) - left, Math.max(1, y(address) - upper)];
    patch.middle = [BYTE_AXIS + left + wide / 2, upper + tall / 2];
    patch.holds = (atX, atY) => atX >= left && atX < left + wide && atY >= upper && atY <= upper + tall;
    box(pen, arrayColour(block.array), left, upper, wide > 4 ? wide - 1 : wide, tall > 4 ? tall - 1 : tall);
    if (tall > 15 && wide > 30) labels.push([block, left, upper + tall / 2, wide]);
  }
  drawCapacity();
  for (const [block, left, middle, wide] of labels) {
    const text = `${block.label} ${block.type}`;
    box(pen, arrayColour(block.array), left, middle - 7, Math.min(wide - 1, pen.measureText(text).width + 10), 14);
    write(pen, text, left + 5, middle, { paint: DARK_INK, room: wide - 10 });
  }
  const lines = ({ block, address }) =>
    [`${block.label} ${block.type}`, source(block.source), `${count(block.bytes, "byte")} at address ${grouped(address)}`];
  explain(pen.canvas, (atX, atY) => {
    const patch = patches.findLast((it) => it.holds(atX - BYTE_AXIS, atY));
    return patch && lines(patch);
  }, alongList(patches, (patch) => [...patch.middle, lines(patch)]));
}

/** The most live bytes of one tile in each stride. Beyond the log there are only those of any tile. */
function livePoints(blocks) {
  const [changes, points] = [liveChanges(blocks), memory.live_bytes.map(() => 0)];
  changes.forEach(([moment, bytes], position) => {
    const end = Math.min(changes[position + 1]?.[0] ?? moment, memory.moments);
    for (let at = Math.floor(moment / memory.stride); at * memory.stride < end; at++) points[at] = Math.max(points[at], bytes);
  });
  return points.map((bytes, point) => (isLogged(point) ? bytes : memory.live_bytes[point]));
}

const isLogged = (point) => point * memory.stride < memory.complete_until;

function drawLiveBytes(holder) {
  const blocks = blocksOn(memory.peak_tile) ?? [];
  const points = livePoints(blocks);
  const most = Math.max(largest(points), showsCapacity() ? device.tile_bytes : 0);
  const { pen, width, y, drawCapacity } = bytePlot(holder, "Live bytes", most, 220);
  const x = (point) => Math.round((point * width) / points.length);
  points.forEach((bytes, point) => {
    const [left, wide, fits] = [x(point), Math.max(1, x(point + 1) - x(point)), Math.min(bytes, device.tile_bytes)];
    box(pen, colour(isLogged(point) ? "compute" : "wait"), left, y(fits), wide, y(0) - y(fits));
    box(pen, colour(isLogged(point) ? "bad" : "wait"), left, y(bytes), wide, y(fits) - y(bytes));
  });
  drawCapacity();
  const peak = Math.floor(memory.peak_moment / memory.stride);
  write(pen, "▼ peak", clamp(x(peak + 0.5) - 6, 0, width - 50), y(points[peak]) - 10, { paint: colour("ink") });
  function lines(point) {
    const changed = (field, verb) => blocks.filter((it) => memory.stride === 1 && it[field] === point).slice(0, 4)
      .map((it) => [`${verb} ${it.label} ${it.type}`, source(it.source)]);
    const where = isLogged(point) ? `on tile ${memory.peak_tile}` : "on whichever tile is fullest";
    return point in points && [`${count(points[point], "live byte")} ${where}`, changed("born", "Allocates"), changed("died", "Frees")];
  }
  explain(pen.canvas, (atX) => lines(Math.floor(((atX - BYTE_AXIS) * points.length) / width)),
    alongList(upTo(points.length), (point) => [BYTE_AXIS + x(point + 0.5), y(points[point]), lines(point)], peak));
}

function showMemory(view) {
  const tile = memory.peak_tile;
  const alive = placedAt(blocksOn(tile) ?? [], memory.peak_moment).map(([block, address]) => ({ ...block, address }));
  const [live, excess] = [sum(alive.map((it) => it.bytes)), peakBytes - device.tile_bytes];
  const [holder, addresses] = [el("div"), el("div")];
  const toggle = () => {
    remember("Capacity", !showsCapacity());
    drawLiveBytes(fill(holder));
  };
  const columns = [
    { title: "Made by", text: true, value: (it) => it.label },
    { title: "Shard", text: true, value: (it) => it.type, show: (it) => el("code", it.type) },
    { title: "Line", text: true, value: (it) => it.source, show: (it) => source(it.source) },
    { title: "Address", value: (it) => it.address },
    { title: "Bytes", value: (it) => it.bytes },
    { title: "Share", isBar: true, value: (it) => it.bytes, show: (it) => bar([["compute", it.bytes / live]], true) },
  ];
  const whole = Math.max(peakBytes, device.tile_bytes);
  fill(view,
    el("section",
      el("div.controls", el("h2", `Live bytes on tile ${tile}, the fullest`),
        el("label", el("input", { type: "checkbox", checked: showsCapacity(), onchange: toggle }), " Scale to the capacity")),
      holder,
      note(KEYS_HELP, memory.complete_until < memory.moments && "The run is long, so the grey part is of whichever tile is fullest.")),
    el("section",
      el("h2", `At the peak, tile ${tile} needs ${size(peakBytes)} of its ${size(device.tile_bytes)}`,
        excess > 0 && el("span.bad", `: ${count(excess, "byte")} too many`)),
      bar([["compute", Math.min(peakBytes, device.tile_bytes) / whole], ["bad", Math.max(0, excess) / whole]], true),
      live < peakBytes && note(`${count(peakBytes - live, "byte")} of that are gaps between the program's addresses.`),
      alive.length > 0 && table(columns, alive, "Bytes", 12)),
    addresses);
  drawLiveBytes(holder);
  showAddresses(addresses, tile, `Tile ${tile}: allocations by address`);
}

