// The header and the tabs. A view is drawn afresh whenever it is shown, resized or recoloured.

const VIEWS = {
  ...(diff && { Difference: showDiff }),
  Summary: showSummary,
  Totals: showTotals,
  "Critical path": showCriticalPath,
  Source: showSource,
  Timeline: showTimeline,
  "Chip map": showChip,
  Memory: showMemory,
  Exchange: showExchange,
  ...(profile.networks && { Links: showLinks }),
  "Step-through": showSteps,
  Ops: showOps,
};

const view = el("main", { role: "tabpanel" });
const tabs = Object.keys(VIEWS).map((name) => el("button", { role: "tab", onclick: () => show(remember("View", name)) }, name));
const systemDark = matchMedia("(prefers-color-scheme: dark)");
let [shownView, shownWidth] = [chosen.View in VIEWS ? chosen.View : Object.keys(VIEWS)[0], 0];

function show(name = shownView) {
  [shownView, shownWidth] = [name, view.clientWidth];
  document.documentElement.style.colorScheme = chosen.Theme ?? "";
  hideTip();
  for (const tab of tabs) tab.ariaSelected = tab.textContent === name;
  colours.clear();
  VIEWS[name](view);
}

function switchTheme() {
  remember("Theme", (chosen.Theme ? chosen.Theme === "dark" : systemDark.matches) ? "light" : "dark");
  show();
}

const chips = device.chips > 1 ? ` on ${device.chips} chips` : "";
document.body.append(
  el("header", el("div",
    el("h1", "Tilery", el("small", `${device.name}, ${count(device.tiles, "tile")}${chips}`)),
    el("nav", { role: "tablist" }, tabs),
    el("button", { onclick: switchTheme, "aria-label": "Switch between light and dark" }, "◐"))),
  view,
  marker,
  tooltip);
systemDark.onchange = () => show();
addEventListener("resize", () => view.clientWidth !== shownWidth && show());
show();
