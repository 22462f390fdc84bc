// The first view: the totals, the split of the time, and the findings.

const splitBar = (split) => bar(ACTIVITIES.map((name, kind) => [name, split[kind]]));

function showSummary(view) {
  const figure = (title, value, detail) => el("section", el("span", title), el("b", value), el("span", detail));
  const excess = peakBytes - device.tile_bytes;
  const findings = [...summary.findings, ...profile.assumptions.map((it) => ({ topic: "assumed", text: `${it}.` }))];
  const finding = ({ topic, text, remedy, cycles }) => [
    el(topic === "overflow" ? "dt.bad" : "dt", topic),
    el("dd", text, remedy && el("div.remedy", cycles > 0 && el("strong", `Up to ${count(cycles, "cycle")} at stake. `), remedy)),
  ];
  fill(view,
    el("div.figures",
      figure(`Cycles${partlyGuessed}`, grouped(profile.cycles), `${grouped(profile.device_cycles)} without the host`),
      figure("Simulated time", duration(profile.cycles / device.clock_hz), `at ${device.clock_hz / 1e9} GHz`),
      figure("Supersteps", grouped(profile.supersteps), `on ${count(usedTiles.length, "tile")}`),
      figure("Exchanged", size(summary.exchange_bytes), `and ${size(summary.host_bytes)} with the host`),
      device.chips > 1 && figure("Between chips", size(summary.link_bytes), `on ${count(device.chips, "chip")}`),
      summary.flops > 0 && figure("Utilisation", percent(summary.utilisation), `with ${count(summary.flops, "useful operation")}`),
      figure(`Fullest tile: ${memory.peak_tile}`, el(excess > 0 ? "div.bad" : "div", size(peakBytes)),
        `${percent(peakBytes / device.tile_bytes)} of ${size(device.tile_bytes)}`)),
    el("section",
      el("h2", "Where the tiles' time goes"),
      splitBar(summary.split),
      el("div.legend", ACTIVITIES.map((name, kind) => key(name, `${ACTIVITY_NAMES[kind]} ${percent(summary.split[kind])}`))),
      summary.basis[2] > 0 && note(`Of the calls' cycles, ${percent(summary.basis[0])} rest on measurements, `,
        `${percent(summary.basis[1])} on estimates and ${percent(summary.basis[2])} on assumed costs.`)),
    el("section",
      el("h2", "Findings"),
      findings.length === 0 && note("Nothing stands out."),
      el("dl.findings", findings.map(finding))),
    ops.length > 0 && [
      el("div.columns",
        el("section", el("h2", "The costliest scopes"), table(totalColumns("Scope").slice(0, 4), tellingScopes(), "Cycles", 6)),
        el("section", el("h2", "The costliest kinds of op"), table(totalColumns("Kind").slice(0, 4), totals.kinds, "Cycles", 6))),
      el("section", el("h2", "The costliest calls"), table(opColumns().slice(0, 5), ops, "Cycles", 5)),
    ]);
}

