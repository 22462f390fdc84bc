// The user's source, with each line's costs beside it.

/** For each line, the most bytes that its arrays take at once on the fullest tile. */
function memoryByLine() {
  const lines = Map.groupBy(blocksOn(memory.peak_tile) ?? [], (block) => block.source);
  return new Map([...lines].map(([line, blocks]) => [line, largest(liveChanges(blocks).map(([, bytes]) => bytes))]));
}

function showSource(view) {
  const sources = profile.sources ?? [];
  if (sources.length === 0) {
    return fill(view, el("section", el("h2", "No source was saved"),
      "Its files couldn't be read, or it was left out. These are the totals of each line.",
      table(totalColumns("Line"), totals.lines, "Cycles", 50)));
  }
  const [costs, held] = [new Map(totals.lines.map((it) => [it.name, it])), memoryByLine()];
  const most = largest(totals.lines.map((it) => it.cycles)) || 1;
  function listing({ file, lines }) {
    const rows = lines.map(([number, text], position) => {
      const [cost, bytes] = [costs, held].map((it) => it.get(`${file}:${number}`));
      const figure = (title, text) => el("td.number", text ? { "data-title": title } : {}, text);
      const heat = `--heat: ${cost ? 6 + (34 * cost.cycles) / most : 0}%; --tint: var(--${boundColour(cost?.bound ?? "compute")})`;
      return el(position > 0 && lines[position - 1][0] < number - 1 ? "tr.after-gap" : "tr", { style: heat },
        figure("Cycles", cost && grouped(cost.cycles)), figure("Share", cost && percent(ofAllCalls(cost.cycles))),
        figure("Moved", cost?.bytes > 0 && size(cost.bytes)), figure("Memory", bytes && size(bytes)),
        el("td.code", el("span.source", String(number)), el("code", text)));
    });
    const headings = ["Cycles", "Share", "Moved", "Memory"].map((title) => el("th.number", title));
    return el("section", el("h2", el("code", file)), el("table.listing", el("thead", el("tr", headings, el("th"))), el("tbody", rows)));
  }
  fill(view, sources.map(listing),
    note(`“Memory” is the most that a line's arrays take at once on tile ${memory.peak_tile}, the fullest.`));
}

