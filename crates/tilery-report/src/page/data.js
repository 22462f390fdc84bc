// The profile, in the shapes that several views need.

const { profile, summary, diff, totals, calls } = JSON.parse(document.getElementById("data").textContent);
const { device, ops, memory } = profile;

// The JSON form leaves out the parts that an op's other figures imply.
for (const [position, op] of ops.entries()) {
  [op.bound, op.utilisation, op.waited, op.tiles] = calls[position];
  op.parts ??= { assumed: op.guessed ? op.cycles : 0, exchange: op.exchange_bytes ? op.cycles : 0, lacks_estimate: op.guessed };
}

/** A number for each tile, from its run-length form. */
function perTile(series) {
  const values = new Float64Array(device.tiles);
  let end = 0;
  for (const entry of series) {
    const [value, length] = Array.isArray(entry) ? entry : [entry, 1];
    values.fill(value, end, (end += length));
  }
  return values;
}

const tiles = Object.fromEntries(Object.entries(profile.tiles).map(([name, it]) => [name, perTile(it)]));
const tileLayouts = perTile(memory.tile_layouts);
const peakBytes = tiles.peak_bytes[memory.peak_tile];

/** The tiles that do anything, and for each tile how many of them come before it. */
const usedTiles = [];
const usedBefore = new Uint32Array(device.tiles + 1);
tiles.cycles.forEach((cycles, tile) => {
  if (cycles > 0) usedTiles.push(tile);
  usedBefore[tile + 1] = usedTiles.length;
});

/** How a tile spends its time: the names of the colours, and what they stand for. */
const ACTIVITIES = ["compute", "exchange", "host", "wait"];
const ACTIVITY_NAMES = ["Compute", "Exchange", "Host transfer", "Waiting"];

/** The colour of what a call is bound by. */
const boundColour = (bound) => (bound === "links" ? "exchange" : bound);
const ofAllCalls = (cycles) => cycles / (totals.cycles || 1);
const ofTheRun = (cycles) => cycles / (profile.cycles || 1);

const opLabel = (op) => (op.scope === null ? op.operation : `${op.scope}/${op.operation}`);
const opSource = (op) => (op.line ? `${op.file}:${op.line}` : op.file);
const guessMark = (guessed) => (guessed ? " (guessed)" : "");
const partlyGuessed = summary.guessed ? ", partly guessed" : "";
const cyclesAndTime = (cycles) => `${count(cycles, "cycle")} (${duration(cycles / device.clock_hz)})`;

