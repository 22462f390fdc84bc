// The difference from another profile.

const TOTAL_NAMES = {
  cycles: "Cycles",
  device_cycles: "Device cycles",
  supersteps: "Supersteps",
  exchange_bytes: "Exchanged bytes",
  host_bytes: "Host bytes",
  copied_bytes: "Copied bytes",
  peak_bytes: "Peak bytes",
};

function change([before, after]) {
  const difference = after - before;
  if (difference === 0) return el("span.note", "same");
  const sign = difference > 0 ? "+" : "−";
  const share = before === null ? "new" : after === null ? "gone" : before && sign + percent(Math.abs(difference) / before);
  return el(difference > 0 ? "span.bad" : "span.good", sign + grouped(Math.abs(difference)), share ? ` (${share})` : "");
}

function showDiff(view) {
  const sides = ["Before", "After"].map((title, side) => ({
    title,
    value: (row) => row.cycles[side] ?? -1,
    show: (row) => (row.cycles[side] === null ? "–" : grouped(row.cycles[side])),
  }));
  const changeIn = (title, field) => ({ title, value: (row) => row[field][1] - row[field][0], show: (row) => change(row[field]) });
  const isGuessed = (name) => name.endsWith("cycles") && (summary.guessed || diff.baseline.guessed);
  const figures = diff.totals.map(([name, cycles]) => ({ label: TOTAL_NAMES[name] + (isGuessed(name) ? ", partly guessed" : ""), cycles }));
  const name = (title) => ({ title, text: true, value: (row) => row.label, show: (row) => row.label + guessMark(row.guessed) });
  const cycles = figures[0].cycles;
  const timeBar = ({ split }, side) => [
    note(`${sides[side].title}: ${count(cycles[side], "cycle")}`),
    splitBar(split.map((share) => (share * cycles[side]) / (largest(cycles) || 1))),
  ];
  const line = { title: "Line", text: true, value: (row) => row.source, show: (row) => source(row.source) };
  fill(view,
    el("div.columns",
      el("section", el("h2", "Totals"), table([name("Figure"), ...sides, changeIn("Change", "cycles")], figures)),
      el("section", el("h2", "Where the tiles' time goes"), [diff.baseline, summary].map(timeBar),
        el("div.legend", ACTIVITIES.map((it, kind) => key(it, ACTIVITY_NAMES[kind]))),
        note("The other views show the profile after the change."))),
    el("section", el("h2", "Cycles of each call"),
      table([name("Call"), line, ...sides, changeIn("Change", "cycles"), changeIn("Bytes moved", "bytes")], diff.rows),
      note("The largest change comes first.", leftOut(diff.rows.length, diff.ops))));
}

