// Every tile as a cell, and the tile that was clicked.

const CHIP_METRICS = {
  Memory: { value: (tile) => tiles.peak_bytes[tile], show: size, meaning: "Peak memory" },
  "Busy time": {
    value: (tile) => tiles.compute_cycles[tile],
    show: (cycles) => count(cycles, "cycle"),
    meaning: `Time spent computing${partlyGuessed}`,
  },
  Traffic: {
    value: (tile) => tiles.sent_bytes[tile] + tiles.received_bytes[tile],
    show: size,
    meaning: "Bytes sent to and received from other tiles",
  },
};

let chosenTile = memory.peak_tile;

/** Chips in a grid, each a grid of tiles that is numbered row by row. */
function chipGeometry(width) {
  const perChip = device.tiles / device.chips;
  const columns = perChip <= 8 ? perChip : 2 ** Math.round(Math.log2(Math.sqrt(perChip * 3)));
  const [rows, across] = [Math.ceil(perChip / columns), Math.ceil(Math.sqrt(device.chips))];
  const gap = device.chips > 1 ? Math.max(0.5, columns / 16) : 0;
  const [chipWidth, chipHeight] = [columns + gap, rows + gap];
  const [wide, tall] = [across * chipWidth - gap, Math.ceil(device.chips / across) * chipHeight - gap];
  const exact = Math.min(width / wide, 440 / tall, 124);
  const cell = exact > 4 ? Math.floor(exact) : exact;
  const left = Math.floor((width - wide * cell) / 2);
  return {
    cell,
    columns,
    height: Math.ceil(tall * cell),
    startsRow: (tile) => (tile % perChip) % columns === 0,
    corner(tile) {
      const [chip, within] = [Math.floor(tile / perChip), tile % perChip];
      const x = (chip % across) * chipWidth + (within % columns);
      return [left + x * cell, (Math.floor(chip / across) * chipHeight + Math.floor(within / columns)) * cell];
    },
    tileAt(x, y) {
      const [column, row] = [(x - left) / cell, y / cell];
      const within = Math.floor(row % chipHeight) * columns + Math.floor(column % chipWidth);
      const tile = (Math.floor(row / chipHeight) * across + Math.floor(column / chipWidth)) * perChip + within;
      const isInside = column >= 0 && column < wide && column % chipWidth < columns && within < perChip;
      return isInside && row >= 0 && tile < device.tiles ? tile : null;
    },
  };
}

function tileFacts(tile) {
  return [
    `Peak memory ${size(tiles.peak_bytes[tile])}`,
    `Computes for ${count(tiles.compute_cycles[tile], "cycle")}${partlyGuessed}`,
    `Sends ${size(tiles.sent_bytes[tile])}, receives ${size(tiles.received_bytes[tile])}`,
  ];
}

function showChip(view) {
  const [name, buttons] = choices("Metric", Object.keys(CHIP_METRICS));
  const metric = CHIP_METRICS[name];
  const values = tiles.cycles.map((_, tile) => metric.value(tile));
  const most = largest(values);
  const isOver = (tile) => name === "Memory" && values[tile] > device.tile_bytes;
  const [holder, outline, detail] = [el("div.plot"), el("div.selection"), el("div")];
  const number = el("input", { type: "number", min: 0, max: device.tiles - 1, "aria-label": "Tile" });
  fill(view,
    el("section",
      el("div.controls", el("h2", metric.meaning), buttons, el("label", "Tile ", number)),
      holder,
      el("div.legend", rampKey(metric.show(most)), key("empty", "None"),
        values.some((_, tile) => isOver(tile)) && key("bad", "Over capacity")),
      note("Click a tile for its allocations. ", KEYS_HELP)),
    detail);

  const { cell, columns, height, startsRow, corner, tileAt } = chipGeometry(widthOf(holder));
  const pen = addCanvas(holder, "Chip map", widthOf(holder), height);
  const side = cell < 4 ? cell + 0.3 : cell - Math.ceil(cell / 16);
  const shades = upTo(256).map((level) => ramp(level / 255));
  const [none, over] = [colour("empty"), colour("bad")];
  for (let tile = 0, alike; tile < device.tiles; tile += alike) {
    const [value, [x, y]] = [values[tile], corner(tile)];
    // Cells too small to tell apart are drawn a run at a time, since a pod has very many.
    for (alike = 1; cell < 4 && values[tile + alike] === value && !startsRow(tile + alike); ) alike++;
    const wide = side + (alike - 1) * cell;
    box(pen, value ? shades[Math.round((value / most) * 255)] : none, x, y, wide, side);
    if (isOver(tile)) box(pen, over, x, y, wide, Math.max(side / 4, Math.min(side, 3)));
    if (cell < 48) continue;
    const style = { align: "center", paint: inkOnRamp(value / most), room: side - 4 };
    write(pen, cell < 70 ? String(tile) : `tile ${tile}`, x + side / 2, y + side / 2 - 10, style);
    write(pen, metric.show === size ? size(value) : grouped(value), x + side / 2, y + side / 2 + 10, style);
  }
  holder.append(outline);

  function select(tile) {
    number.value = chosenTile = tile;
    const [x, y] = corner(tile);
    outline.style = `left: ${x}px; top: ${y}px; width: ${side}px; height: ${side}px; border: 0; background: none;
      outline: 3px solid var(--exchange)`;
    showAddresses(detail, tile, `Tile ${tile}: allocations by address`, `${tileFacts(tile).join(" · ")}. `);
  }
  number.onchange = () => select(clamp(Math.round(number.valueAsNumber) || 0, 0, device.tiles - 1));
  pen.canvas.style.cursor = "pointer";
  pen.canvas.onclick = (event) => select(tileAt(event.offsetX, event.offsetY) ?? chosenTile);
  function describe(tile) {
    const chip = device.chips > 1 ? `, on chip ${Math.floor((tile * device.chips) / device.tiles)}` : "";
    return tile !== null && [`Tile ${tile}${chip}`, tileFacts(tile)];
  }
  explain(pen.canvas, (x, y) => describe(tileAt(x, y)), (across, down) => {
    select(clamp(chosenTile + across + down * columns, 0, device.tiles - 1));
    return [...corner(chosenTile).map((at) => at + side / 2), describe(chosenTile)];
  });
  select(chosenTile);
}

