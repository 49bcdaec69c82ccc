"use strict";
// Tables to sort and search, several to a card.

/**
 * @param {View} view
 * @returns {HTMLTableRowElement[]}
 */
function tableRows({ rows, columns }) {
  const most = columns.map(column => Math.max(...rows.map(row => valueAt(row, column.path) ?? 0)));
  return rows.map(row => element("tr", {}, ...columns.map((column, index) => {
    const value = valueAt(row, column.path);
    if (!column.format) return element("td", {}, column.render?.(row) ?? `${value ?? ""}`);
    return numberCell(typeof value === "number" ? column.format(value) + intervalText(row, column.path) : "",
      column.bars ? value / most[index] : 0);
  })));
}

/**
 * @param {View} whole
 * @param {string} sought
 */
function sortableTable(whole, sought) {
  const words = sought.toLowerCase().split(/\s+/);
  const textOf = (/** @type {Row} */ row) =>
    whole.columns.map(column => column.format ? "" : valueAt(row, column.path)).join(" ").toLowerCase();
  const view = { ...whole, rows: whole.rows.filter(row => words.every(word => textOf(row).includes(word))) };
  if (!view.rows.length) return element("p", { class: "note" }, "No row matches.");

  const body = element("tbody", {}, ...tableRows(view));
  const headings = view.columns.map((column, index) => element("th",
    { scope: "col", class: column.format ? "number" : "" }, button(column.title, () => sort(index))));

  /**
   * Numbers first sort downwards, and texts upwards.
   * @param {number} index
   */
  function sort(index) {
    const { path, format } = view.columns[index], before = headings[index].getAttribute("aria-sort");
    const down = before ? before === "ascending" : Boolean(format);
    /** @type {(a: any, b: any) => number} */
    const compare = format
      ? (a = -1, b = -1) => a - b
      : new Intl.Collator("en", { numeric: true }).compare;
    const rows = [...view.rows].sort(
      (a, b) => (down ? -1 : 1) * compare(valueAt(a, path), valueAt(b, path)));

    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[index].setAttribute("aria-sort", down ? "descending" : "ascending");
    body.replaceChildren(...tableRows({ ...view, rows }));
  }
  return element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
}

/**
 * @param {string} title
 * @param {View[]} all
 */
function card(title, all) {
  const views = all.filter(view => view.rows.length);
  if (!views.length) return undefined;

  const search = element("input", { type: "search", placeholder: "Search", "aria-label": `Search ${title}` });
  const holder = element("div", { class: "scroll", tabindex: "0", role: "region", "aria-label": title });
  const buttons = views.map((view, index) => button(view.title, () => choose(index)));
  /** @param {number} chosen */
  function choose(chosen) {
    buttons.forEach((each, index) => each.setAttribute("aria-pressed", `${index === chosen}`));
    holder.replaceChildren(sortableTable(views[chosen], search.value));
    search.oninput = () => choose(chosen);
  }
  choose(0);
  return element("section", { class: "card" },
    element("div", {}, element("h2", {}, title), search, ...buttons), holder);
}

/**
 * @param {string} id
 * @param {string} title
 * @param {View[]} views
 */
function showCard(id, title, views) {
  const section = card(title, views);
  if (section) query("#tables").append(Object.assign(section, { id }));
}

/**
 * @param {string} title
 * @param {string} path
 * @returns {Column}
 */
function countColumn(title, path = title) {
  return { title, path, format: formatCount, bars: true };
}

/** @type {Column[]} */
const THREAD_COLUMNS = [
  { title: "thread", path: "thread", format: number => `T${number}` },
  { title: "tid", path: "tid", format: String },
];

/**
 * The three tables that each analysis has.
 * @param {Tables} part
 * @param {Column[]} counts
 * @returns {View[]}
 */
function breakdowns(part, counts) {
  const { line, function: name } = NAME_COLUMNS;
  /** @type {Column} */
  const object = { title: "object", path: "name", render: row => link("object", row.name) };
  const objectCounts = counts.filter(column => valueAt(part.objects[0], column.path) !== undefined);
  return [
    { title: "Source lines", rows: part.source_lines, columns: [line, name, ...counts] },
    { title: "Functions", rows: part.functions, columns: [name, { title: "module", path: "module" }, ...counts] },
    {
      title: "Objects", rows: part.objects,
      columns: [object, { title: "size", path: "size", format: formatBytes }, ...objectCounts],
    },
    { title: "Fields", rows: part.fields ?? [], columns: [{ title: "field", path: "name", render: row => link("object", row.object, row.name) }, ...objectCounts] },
  ];
}

/** @param {Row} line */
function sidesOf(line) {
  /** @type {Side[]} */
  const sides = line.sides.slice(0, 3);
  const more = line.threads - sides.length;
  return element("div", {}, ...sides.map(({ thread, read, written, sites: [site] }) =>
    element("div", {}, `T${thread} ${written && site?.kind !== "read" ? "writes" : "reads"} `,
      ...site
        ? [`${site.field} at `, lineLink(site)]
        : [`bytes ${written || read}`])),
  element("div", { class: "note" }, more ? `and ${more} more` : ""));
}

/** @param {Report} report */
function showSharingTables(report) {
  const counts = [countColumn("transfers"), countColumn("true", "true_transfers"),
    countColumn("false", "false_transfers")];
  showCard("sharing", "Lines that move between threads", [{
    title: "Cache lines", rows: report.sharing.lines,
    columns: [
      { title: "address", path: "address" }, { title: "object", path: "object.name", render: line => link("object", line.object.name) },
      { title: "sharing", path: "verdict" }, counts[0],
      { title: "threads", path: "sides.0.sites.0.field", render: sidesOf },
    ],
  }, ...breakdowns(report.sharing, counts)]);
}

/** @param {Report} report */
function showNumaTables(report) {
  const counts = ["accesses", "local", "remote", "unknown"].map(path => countColumn(path)).concat(
    countColumn("remote memory", "memory.remote"), countColumn("first touches", "numaprof.firstTouch"),
    countColumn("while unpinned", "numaprof.unpinnedFirstTouch"));
  showCard("numa", "Local and remote accesses", [...breakdowns(report.numa, counts), {
    title: "Threads", rows: report.numa.threads,
    columns: [...THREAD_COLUMNS, { title: "pinned to node", path: "node", format: String }, ...counts],
  }]);
}

/** @param {Report} report */
function showCacheTables(report) {
  const { levels, threads } = report.cache;
  const counts = [countColumn("accesses"), ...Object.keys(levels).map(name => countColumn(name, `misses.${name}`))];
  showCard("cache", "Cache and TLB misses", [
    ...breakdowns(report.cache, counts),
    { title: "Threads", rows: threads, columns: [...THREAD_COLUMNS, ...counts] },
    {
      title: "Levels", rows: Object.values(levels),
      columns: [
        { title: "level", path: "name" }, { title: "size", path: "size", format: formatBytes },
        { title: "entries", path: "entries", format: formatCount },
        { title: "ways", path: "ways", format: formatCount }, { title: "policy", path: "policy" },
        countColumn("accesses"), countColumn("misses"),
        { title: "miss ratio", path: "miss_ratio", format: formatPercent }, countColumn("invalidations"),
      ],
    },
  ]);
}

/**
 * How far an estimate may be off, or nothing.
 * @param {Row} row
 * @param {string} path
 */
function intervalText(row, path) {
  const value = valueAt(row, path), interval = valueAt(row, path.replace(/[^.]*$/, "interval95.$&"));
  return interval && value ? ` ±${Math.round(100 * Math.max(value - interval[0], interval[1] - value) / value)}%` : "";
}
