// The table of calls.

function opColumns() {
  const most = largest(ops.map((op) => op.cycles)) || 1;
  return [
    { title: "Call", text: true, value: opLabel },
    { title: "Line", text: true, value: opSource, show: (op) => source(opSource(op)) },
    { title: "Calls", value: (op) => op.calls },
    { title: "Cycles", value: (op) => op.cycles, show: (op) => grouped(op.cycles) + (guessMark(op.parts.lacks_estimate) || (op.parts.assumed ? " (assumed)" : "")) },
    { title: "Cost", isBar: true, value: (op) => op.cycles, show: (op) => bar([[boundColour(op.bound), op.cycles / most]], true) },
    { title: "Exchanged", value: (op) => op.exchange_bytes, show: (op) => size(op.exchange_bytes) },
    { title: "Host", value: (op) => op.host_bytes, show: (op) => size(op.host_bytes) },
    { title: "Copied", value: (op) => op.copied_bytes, show: (op) => size(op.copied_bytes) },
    ...boundColumns,
  ];
}

const leftOut = (shown, all) => shown < all && ` The page keeps ${grouped(shown)} of ${count(all, "call")}, the largest among them.`;

function showOps(view) {
  const [holder, status] = [el("div"), el("p", { role: "status" })];
  const filter = filterBox("Filter", (text) => {
    const matches = ops.filter((op) => `${opLabel(op)} ${opSource(op)}`.toLowerCase().includes(text.toLowerCase()));
    const total = (field) => sum(matches.map((op) => op[field]));
    status.textContent = `${count(matches.length, "call")}: ${count(total("cycles"), "cycle")}, which is ` +
      `${percent(ofAllCalls(total("cycles")))} of all, and ${count(total("exchange_bytes"), "byte")} exchanged.`;
    fill(holder, table(opColumns(), matches, "Cycles"));
  });
  fill(view, el("section", el("div.controls", el("h2", "Every call, over all the times that it ran"), filter), status, holder,
    note("Cycles are those of the call's busiest tile, as if nothing overlapped it.", leftOut(ops.length, summary.ops))));
}

