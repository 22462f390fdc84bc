// The events of the timeline: their scopes, the trips of folded loops, and what each span means.

/** A folded loop is drawn trip by trip once a trip is this wide, and the spans are few enough. */
const NARROWEST_TRIP = 5;
const MOST_UNFOLDED_SPANS = 100_000;

const DEEPEST_SCOPE_BAR = 4;
/** The planner's account of a split is no scope of the user's. */
const SPLIT = /\/(split [\dx]+ )?on \d+ tiles?( in \d+ steps)?(?=\/|$)/g;

/** Gives a label's scopes from the outermost in. A `/` counts only where scopes really branch. */
function scopeChains() {
  const plain = (scope) => `/${scope ?? ""}`.replace(SPLIT, "").slice(1);
  const scopes = new Set(ops.map((op) => plain(op.scope)));
  const prefixes = (scope) => [...scope.matchAll(/\/|$/g)].map((match) => scope.slice(0, match.index)).filter(Boolean);
  const children = new Map();
  for (const chain of [...scopes].map(prefixes)) {
    chain.forEach((prefix, depth) => children.set(prefix, (children.get(prefix) ?? new Set()).add(chain[depth + 1])));
  }
  const isReal = (prefix) => scopes.has(prefix) || children.get(prefix)?.size > 1;
  return (scope) => prefixes(plain(scope)).filter(isReal).slice(0, DEEPEST_SCOPE_BAR);
}

function withExtent(item) {
  const [begins, starts, ends] = item.kind === "stretch" ? [2, 2, 3] : [2, 3, 4];
  const least = (field) => item.spans.reduce((low, span) => Math.min(low, span[field]), Infinity);
  return Object.assign(item, { begin: least(begins), start: least(starts), end: largest(item.spans.map((it) => it[ends])) });
}

/** The spans of the trip that a stretch repeats, each with how far it moves on every trip. */
function movingSpans(phase, stretch) {
  let next = 0;
  return phase.spans.flatMap(([first, end, ...times]) => {
    while (stretch.spans[next]?.[1] <= first) next++;
    const pieces = [];
    for (let at = next; stretch.spans[at]?.[0] < end; at++) {
      const [from, to, before, after] = stretch.spans[at];
      pieces.push({ tiles: [Math.max(first, from), Math.min(end, to)], times, shift: (after - before) / stretch.repeats[1] });
    }
    return pieces;
  });
}

let timelineEvents;

function prepareTimeline() {
  const chainOf = scopeChains();
  const chains = ops.map((op) => chainOf(op.scope));
  const shared = (all) => all[0].filter((scope, depth) => all.every((chain) => chain[depth] === scope));
  return profile.timeline.map((event, position, all) => {
    event.chains = event.parts?.map((part) => chains[part.op]) ?? [chainOf(event.scope)];
    event.scopes = shared(event.chains);
    if (event.repeats) {
      event.trip = all.slice(position - event.repeats[0], position).map((phase) => [phase, movingSpans(phase, event)]);
      event.scopes = shared(event.trip.map(([phase]) => phase.scopes));
    }
    return withExtent(event);
  });
}

/** The phases of the trips of a folded loop that lie in a window, if they can be told apart. */
function unfold(stretch, [from, to], width) {
  const times = stretch.repeats[1];
  let [first, last] = [times, 1];
  for (const [, , before, after] of stretch.spans) {
    const shift = (after - before) / times;
    if ((shift * width) / (to - from) < NARROWEST_TRIP) return null;
    first = Math.min(first, Math.max(1, Math.floor((from - before) / shift)));
    last = Math.max(last, Math.min(times, Math.ceil((to - before) / shift) + 1));
  }
  if ((last - first + 1) * sum(stretch.trip.map(([, spans]) => spans.length + 1)) > MOST_UNFOLDED_SPANS) return null;
  const supersteps = (stretch.supersteps[1] - stretch.supersteps[0]) / times;
  return upTo(last - first + 1).flatMap((offset) => stretch.trip.map(([phase, moving]) => {
    const trip = first + offset;
    const spans = moving.map((it) => [...it.tiles, ...it.times.map((cycle) => cycle + it.shift * trip)]);
    return withExtent({ ...phase, spans, superstep: phase.superstep + supersteps * trip });
  }));
}

function eventsIn(time, width) {
  timelineEvents ??= prepareTimeline();
  const overlaps = (event) => event.end > time[0] && event.begin < time[1];
  return timelineEvents.filter(overlaps).flatMap((it) => (it.trip && unfold(it, time, width)) ?? it).filter(overlaps);
}

/** A bar for each unbroken visit to a scope. An exchange that also serves others is no break. */
function scopeVisits(events) {
  const bars = [];
  let open = [];
  for (const { scopes, chains, start, end } of events) {
    const served = open.filter((it) => chains.some((chain) => chain[it.depth] === it.name)).map((it) => it.name);
    open = (served.length > scopes.length ? served : scopes).map((name, depth, all) => {
      if (open[depth]?.name === name) return Object.assign(open[depth], { end: Math.max(open[depth].end, end) });
      bars.push({ name, label: name.slice(depth ? all[depth - 1].length + 1 : 0), depth, start, end });
      return bars.at(-1);
    });
  }
  return bars;
}

/**
 * Lays the visits out in a lane for each depth. Tiles reach a scope at different times, so a visit
 * starts where the one before it ends. Only one that mostly runs beside that gets a second lane.
 */
function scopeBars(events, lanesAtDepth = Array(DEEPEST_SCOPE_BAR).fill(2)) {
  const [bars, ends] = [scopeVisits(events), lanesAtDepth.map(() => [0, 0])];
  for (const it of bars) {
    const [own, length] = [ends[it.depth], it.end - it.start];
    it.row = Number(lanesAtDepth[it.depth] > 1 && own[0] > it.start + length / 2 && own[1] < own[0] && ofTheRun(length) > 0.04);
    it.lane = sum(lanesAtDepth.slice(0, it.depth)) + it.row;
    it.start = Math.max(it.start, own[it.row]);
    own[it.row] = Math.max(it.start, it.end);
  }
  return bars.filter((it) => it.end > it.start && lanesAtDepth[it.depth] > 0);
}

/** What a tile is doing at a cycle: the event, its span, and the cycles for which that lasts. */
function activityAt(events, tile, cycle) {
  for (const event of events.filter((it) => it.begin <= cycle && cycle < it.end)) {
    const span = event.spans.find((it) => it[0] <= tile && tile < it[1] && it[2] <= cycle && cycle < it[event.parts ? 4 : 3]);
    if (span) return { event, span, cycles: cycle < span[3] ? span.slice(2, 4) : span.slice(3, 5) };
  }
}

/** Like that, with a folded loop's trips apart. */
const exactActivityAt = (tile, cycle) => activityAt(eventsIn([cycle, cycle + 1], NARROWEST_TRIP), tile, cycle);

function stretchShares([, , start, end, ...busy]) {
  const shares = busy.map((cycles) => cycles / Math.max(1, end - start));
  return [...shares, Math.max(0, 1 - sum(shares))];
}

const phaseLabel = (phase) => [...new Set(phase.parts.map((part) => ops[part.op].operation))].join(", ");
const isGuessed = (phase) => phase.kind === "compute" && ops[phase.parts[0].op].parts.lacks_estimate;

const callLines = (op, more = "") => [opLabel(op) + more, source(opSource(op))];

/** The tile that came last to a sync, and what it was doing. */
function awaited({ spans }, start) {
  const tile = spans.find((span) => span[2] === start)?.[0];
  if (tile === undefined) return ["until a link that other tiles are using is free"];
  const parts = exactActivityAt(tile, start - 1)?.event.parts;
  return [`until tile ${tile} has finished`, parts ? callLines(ops[parts[0].op]) : "work that is only summed up"];
}

function ownBytes({ parts }, tile) {
  const ports = parts.map((part) => profile.routes[part.routes]?.ports);
  if (!ports.every(Boolean)) return null;
  const through = (side) => sum(ports.map((it) => it[side].find(([first, end]) => first <= tile && tile < end)?.[2] ?? 0));
  return `This tile sends ${count(through(0), "byte")} and receives ${grouped(through(1))}`;
}

function describeActivity({ event, span }, tile, cycle) {
  if (event.kind === "stretch") {
    const shares = stretchShares(span).map((share, kind) => share > 0 && `${ACTIVITY_NAMES[kind]} ${percent(share)}`);
    return [
      event.repeats ? `${grouped(event.repeats[1])} more trips of a loop: zoom in to see each` : "Summed up, to bound the report's size",
      `Tile ${tile}, after superstep ${grouped(event.supersteps[0])} and up to ${grouped(event.supersteps[1])}`,
      cyclesAndTime(span[3] - span[2]) + partlyGuessed,
      shares.filter(Boolean).join(" · "),
    ];
  }
  const [[, , ready, start, end], place] = [span, `Tile ${tile}, superstep ${grouped(event.superstep)}`];
  if (cycle < start) return [`Waiting for ${cyclesAndTime(start - ready)}`, awaited(event, start), place];
  const shown = event.parts.slice(0, 6);
  return [
    `${PHASE_NAMES[event.kind]}: ${cyclesAndTime(end - start)}${guessMark(isGuessed(event))}`,
    event.kind === "exchange" && [
      device.sync_cycles > 0 && `Sync ${grouped(device.sync_cycles)}, transfer ${grouped(end - start - device.sync_cycles)}`,
      ownBytes(event, tile),
    ],
    shown.map(({ op, bytes }) => callLines(ops[op], bytes ? `, ${size(bytes)} on all tiles` : "")),
    event.parts.length > shown.length && `and ${event.parts.length - shown.length} more`,
    place,
  ];
}

