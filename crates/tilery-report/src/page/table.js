// Tables. In a narrow window each row becomes a card, whose cells carry their own titles.

const collator = new Intl.Collator("en", { numeric: true });
const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : (a > b) - (a < b));

/** A column has a `title`, a `value`, and perhaps `show`. One with `text` is aligned left. */
function tableRow(columns, row) {
  const shown = (it) => it.show?.(row) ?? (it.text ? it.value(row) : grouped(it.value(row)));
  return el("tr", columns.map((it) => el(cellTag("td", it), { "data-title": it.title }, shown(it))));
}

const cellTag = (tag, column) => `${tag}.${column.text ? "text" : column.isBar ? "picture" : "number"}`;

/** A table that sorts when a heading is clicked. Text sorts upwards first, and numbers downwards. */
function table(columns, rows, sortedBy, rowsShown = 200) {
  const [holder, name] = [el("div.scroll"), `Order of ${columns.map((it) => it.title)}`];
  function draw() {
    const [title, descending] = chosen[name] ?? [sortedBy, true];
    const column = columns.find((it) => it.title === title);
    function heading(it) {
      const sort = () => {
        remember(name, [it.title, it === column ? !descending : !it.text]);
        draw();
        holder.querySelector("[aria-sort] button").focus();
      };
      const order = it === column ? { "aria-sort": descending ? "descending" : "ascending" } : {};
      return el(cellTag("th", it), order, button(it.title, sort));
    }
    const keyed = rows.map((row) => [column?.value(row), row]);
    keyed.sort(([a], [b]) => compare(a, b) * (descending ? -1 : 1));
    const showMore = () => {
      rowsShown += 1000;
      draw();
    };
    fill(holder,
      el("table", el("thead", el("tr", columns.map(heading))),
        el("tbody", keyed.slice(0, rowsShown).map(([, row]) => tableRow(columns, row)))),
      rows.length > rowsShown && note(button(`Show more of ${count(rows.length, "row")}`, showMore)));
  }
  draw();
  return holder;
}

