// Totals by scope, by kind of op and for each large op, and the critical path.

const MOST_CHILDREN = 100;

const scopeRoots = [];
for (const node of totals.scopes) {
  const parent = totals.scopes[node.parent];
  Object.assign(node, { children: [], depth: parent ? parent.depth + 1 : 0, path: parent ? `${parent.path}/${node.name}` : node.name });
  (parent?.children ?? scopeRoots).push(node);
}

/** A model often has one scope around nearly all of it, which says nothing until it is opened. */
const isDominant = (node) => ofAllCalls(node.cycles) > 0.5 && node.children.length > 1;
const tellingScopes = (nodes = scopeRoots) =>
  nodes.flatMap((node) => (isDominant(node) ? tellingScopes(node.children) : { ...node, name: node.path }));

const boundColumns = [
  { title: "Bound by", value: (it) => it.bound, show: (it) => it.bound },
  { title: "Utilisation", value: (it) => it.utilisation, show: (it) => (it.utilisation ? percent(it.utilisation) : "–") },
];

function totalColumns(title, show) {
  return [
    { title, text: true, value: (it) => it.name, show },
    { title: "Cycles", value: (it) => it.cycles },
    { title: "Share", value: (it) => it.cycles, show: (it) => percent(ofAllCalls(it.cycles)) },
    { title: "Cost", isBar: true, value: (it) => it.cycles, show: (it) => bar([[boundColour(it.bound), ofAllCalls(it.cycles)]], true) },
    { title: "Of the run", value: (it) => it.waited, show: (it) => percent(ofTheRun(it.waited)) },
    { title: "Moved", value: (it) => it.bytes, show: (it) => size(it.bytes) },
    ...boundColumns,
  ];
}

function scopeTree() {
  const holder = el("div.scroll");
  const isOpen = (node) => chosen[`Open ${node.path}`] ?? isDominant(node);
  function name(node) {
    const toggle = () => {
      remember(`Open ${node.path}`, !isOpen(node));
      draw();
      node.toggle.focus();
    };
    node.toggle = node.children.length > 0 && el("button.toggle", { onclick: toggle, "aria-expanded": isOpen(node) }, node.name);
    return el("div", { style: `padding-left: ${node.depth * 16 + (node.toggle ? 0 : 18)}px` }, node.toggle || node.name);
  }
  const columns = totalColumns("Scope", name);
  const rows = (nodes) => [
    nodes.slice(0, MOST_CHILDREN).map((node) => [tableRow(columns, node), isOpen(node) && rows(node.children)]),
    nodes.length > MOST_CHILDREN && el("tr", el("td.note", { colSpan: columns.length }, `and ${grouped(nodes.length - MOST_CHILDREN)} cheaper`)),
  ];
  const draw = () => fill(holder,
    el("table.tree", el("thead", el("tr", columns.map((it) => el(cellTag("th", it), it.title)))), el("tbody", rows(scopeRoots))));
  draw();
  return holder;
}

function showTotals(view) {
  const nameAndLine = ({ name }) => [name.slice(0, name.lastIndexOf("\n")), source(name.slice(name.lastIndexOf("\n") + 1))];
  fill(view,
    el("section", el("h2", "By scope"), scopeTree(),
      note(`“Share” is of the ${count(totals.cycles, "cycle")} of all the calls, some of which overlap. `,
        "“Of the run” is the part of the whole run that waited for them. ",
        "“Utilisation” is their useful work, against what the whole device could do in their cycles.")),
    el("section", el("h2", "By kind of op"), table(totalColumns("Kind"), totals.kinds, "Cycles", 12)),
    el("section", el("h2", "The largest ops"), table(totalColumns("Op", nameAndLine), totals.large, "Cycles", 12),
      note("An op on global arrays includes its exchanges. “Exchange” means that the tiles' own ports limit it, ",
        "and “links” that a mesh or the links between chips do.")));
}

function showCriticalPath(view) {
  const waited = ops.filter((op) => op.waited > 0);
  const [listed, most] = [sum(waited.map((op) => op.waited)), largest(waited.map((op) => op.waited))];
  const onFew = sum(waited.filter((op) => op.tiles < usedTiles.length / 2).map((op) => op.waited));
  const columns = [
    ...opColumns().slice(0, 2),
    { title: "Waited for", value: (op) => op.waited },
    { title: "Of the run", value: (op) => op.waited, show: (op) => percent(ofTheRun(op.waited)) },
    { title: "Cost", isBar: true, value: (op) => op.waited, show: (op) => bar([[boundColour(op.bound), op.waited / most]], true) },
    { title: "Tiles", value: (op) => op.tiles },
    boundColumns[0],
  ];
  fill(view, el("section", el("h2", "What the run waited for"),
    el("p", { role: "status" }, `These calls take ${grouped(listed)} of the run's ${count(profile.cycles, "cycle")}. `,
      onFew > 0 && `${percent(ofTheRun(onFew))} of the run waits for calls on fewer than half of its ${count(usedTiles.length, "tile")}.`),
    table(columns, waited, "Waited for", 50),
    note("The critical path goes back from the tile that finishes last, and at each sync to the tile that came last. ",
      "Making any other call faster gains nothing. ", listed < profile.cycles && (listed ? "The rest lies in calls that are too small to list." : "This profile was saved without its path."))));
}

