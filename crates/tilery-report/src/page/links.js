// The links of a mesh, or those between chips, by the bytes that they carried.

const networkName = ({ chip }) => (chip === null ? "Between chips" : device.chips > 1 ? `Within chip ${chip}` : "Between tiles");

function routerName({ chip, nodes, columns }, router) {
  if (router >= nodes) return columns === 0 ? "the switch" : `router ${router}`;
  return chip === null ? `chip ${router}` : `tile ${chip * nodes + router}`;
}

/** Routers in rows, or in a circle around a switch. A line that is too long for the page wraps. */
function routerPlaces({ nodes, columns }, width) {
  if (columns === 0) {
    const [height, reach] = [Math.min(width, 380), Math.min(width, 380) / 2 - 24];
    const turn = (node) => (2 * Math.PI * node) / nodes;
    const centre = (node) => [Math.sin, (angle) => -Math.cos(angle)].map((part, axis) =>
      [width, height][axis] / 2 + (node < nodes ? reach * part(turn(node)) : 0));
    return { height, cell: Math.min(110, (2 * Math.PI * reach) / nodes), centre };
  }
  const across = columns === nodes && nodes > 64 ? 64 : columns;
  const rows = Math.ceil(nodes / across);
  const cell = Math.min(width / across, 640 / rows, 110);
  const left = (width - across * cell) / 2;
  return { height: rows * cell, cell, centre: (node) => [left + ((node % across) + 0.5) * cell, (Math.floor(node / across) + 0.5) * cell] };
}

function drawLinks(holder, network, links) {
  const { height, cell, centre } = routerPlaces(network, widthOf(holder));
  const [pen, most] = [addCanvas(holder, "Links by load", widthOf(holder), height), largest(links.map((it) => it.bytes))];
  const [thickness, radius] = [clamp(cell / 5, 1, 9), Math.min(cell / 4, 18)];
  pen.lineWidth = thickness;
  for (const link of links.toReversed()) {
    const [[x, y], [toX, toY]] = [centre(link.from), centre(link.to)];
    // A link that wraps round is a stub at the edge. Each direction keeps to its right.
    const distance = Math.hypot(toX - x, toY - y) || 1;
    const length = network.columns > 0 && distance > 1.5 * cell ? -cell / 2 : distance;
    const [dx, dy] = [((toX - x) / distance) * Math.sign(length), ((toY - y) / distance) * Math.sign(length)];
    const at = (along) => [x + dx * along - dy * thickness * 0.6, y + dy * along + dx * thickness * 0.6];
    link.middle = at(Math.abs(length) * (length < 0 ? 0.8 : 0.5));
    pen.strokeStyle = ramp(link.bytes / most);
    pen.beginPath();
    for (const end of [0, Math.abs(length)]) pen.lineTo(...at(end));
    pen.stroke();
  }
  for (const node of upTo(cell < 8 ? 0 : network.nodes + (network.columns === 0))) {
    pen.beginPath();
    pen.arc(...centre(node), radius, 0, 2 * Math.PI);
    pen.fillStyle = colour("wait");
    pen.fill();
    if (radius >= 12 && node < network.nodes) write(pen, String(node), ...centre(node), { align: "center", paint: colour("ink") });
  }
  const lines = (link) => [`From ${routerName(network, link.from)} to ${routerName(network, link.to)}`, count(link.bytes, "byte")];
  explain(pen.canvas, (x, y) => {
    const away = ({ middle }) => Math.hypot(middle[0] - x, middle[1] - y);
    const nearest = links.reduce((a, b) => (away(a) <= away(b) ? a : b));
    return away(nearest) < Math.max(cell / 2, 8) && lines(nearest);
  }, alongList(links, (link) => [...link.middle, lines(link)]));
}

function showLinks(view) {
  const [name, buttons] = choices("Network", profile.networks.map(networkName));
  const network = profile.networks.find((it) => networkName(it) === name);
  const [links, holder] = [network.links.map(([from, to, bytes]) => ({ from, to, bytes })), el("div")];
  const end = (title, side) => ({ title, text: true, value: (it) => routerName(network, it[side]) });
  fill(view,
    el("section", el("div.controls", el("h2", "Bytes on each link, over the whole run"), buttons), holder,
      el("div.legend", rampKey(size(largest(links.map((it) => it.bytes))))),
      note("Each direction keeps to its right, and a link that wraps round is a stub. ", KEYS_HELP,
        network.chip !== null && device.chips > 1 && "This is the chip with the busiest link.")),
    el("section", el("h2", "The busiest links"),
      table([end("From", "from"), end("To", "to"), { title: "Carried", value: (it) => it.bytes }], links, "Carried", 10)));
  if (links.length > 0) drawLinks(holder, network, links);
}

