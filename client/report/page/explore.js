"use strict";
// One finding, object, function or line, with all that it is linked to. The address of the page
// says which is open, so Back, Forward and bookmarks work.

/** @type {Record<Subject, string>} */
const COST_MEMBERS = { object: "object", function: "function", line: "key" };

/** @param {Partial<Place>} place */
function lineKey(place) {
  return place.file ? `${place.file}:${place.line}` : place.location ?? "";
}

/**
 * @param {Subject | "finding"} subject
 * @param {string} key
 * @param {string} text
 */
function link(subject, key, text = key) {
  return button(text, () => { location.hash = `${new URLSearchParams({ [subject]: key })}`; }, { class: "link" });
}

/** @param {Partial<Place>} place */
function lineLink(place, text = place.location ?? "") {
  return link("line", lineKey(place), text);
}

/** @type {Record<Subject, Column>} */
const NAME_COLUMNS = {
  object: { title: "object", path: "object", render: row => link("object", row.object) },
  function: { title: "function", path: "function", render: row => link("function", row.function) },
  line: { title: "line", path: "location", render: row => lineLink(row) },
};

/** @type {[string, string][]} */
const COST_FIGURES = [
  ["cycles", "cycles"], ["accesses", "accesses"], ["L1 misses", "L1_misses"],
  ["last-level misses", "last_level_misses"], ["TLB misses", "page_walks"],
];

/**
 * @param {Report} report
 * @returns {Row[]}
 */
function costsOf(report) {
  return (report.locality.costs ?? []).map(row => ({ ...row, key: lineKey(row) }));
}

/**
 * The costs added up by one subject, dearest first.
 * @param {Row[]} costs
 * @param {Subject} subject
 * @returns {View}
 */
function costView(costs, subject) {
  /** @type {Map<string, Row>} */
  const sums = new Map();
  for (const row of costs.filter(each => each[COST_MEMBERS[subject]] !== undefined)) {
    const key = row[COST_MEMBERS[subject]], sum = sums.get(key);
    if (sum) for (const [, path] of COST_FIGURES) sum[path] += row[path];
    else sums.set(key, { ...row });
  }
  return {
    title: { object: "Objects", function: "Functions", line: "Source lines" }[subject],
    rows: [...sums.values()].sort((a, b) => b.cycles - a.cycles || b.accesses - a.accesses),
    columns: [
      NAME_COLUMNS[subject], ...subject === "line" ? [NAME_COLUMNS.function] : [],
      ...COST_FIGURES.filter(([, path]) => costs.some(row => row[path])).map(([title, path]) => countColumn(title, path)),
    ],
  };
}

/**
 * @param {Advice} finding
 */
function adviceItem({ rank, title, object, place, share, evidence, change, speedup }) {
  return element("li", {},
    element("h3", {}, link("finding", `${rank}`, title), ": ", link("object", object),
      ...place ? [" at ", lineLink(place), " in ", link("function", place.function)] : []),
    element("p", {}, `${formatPercent(share)} of the estimated cost. ${evidence}`),
    element("p", {}, element("strong", {}, "Change: "), change,
      speedup ? ` Predicted speed-up: ${speedup.toFixed(2)}×.` : ""));
}

/** @param {Report} report */
function showSummary({ summary, trace, locality: { waiting } }) {
  const notes = [...summary.notes];
  if (!summary.findings.length && (trace.exact || trace.engine === "bursts")) notes.unshift("Nothing stands out.");
  if (waiting) notes.push(`Waiting: ${formatPercent(waiting.share)} of all accesses spin, most in ${waiting.place.function}. They are left out.`);
  query("#summary").append(element("ol", { class: "advice" }, ...summary.findings.map(adviceItem)),
    ...notes.map(text => element("p", {}, text)));
}

/**
 * Any row that knows the place: a cheap line may be in no row of the costs.
 * @param {any} node
 * @param {(row: Row) => unknown} fits
 * @returns {Row | undefined}
 */
function findRow(node, fits) {
  if (typeof node !== "object" || !node || typeof node[0] === "number") return undefined;
  if (fits(node)) return node;
  for (const member of Object.values(node)) {
    const found = findRow(member, fits);
    if (found) return found;
  }
  return undefined;
}

/**
 * @param {Report} report
 * @param {string} kind
 * @param {string} key
 */
function describeSubject(report, kind, key) {
  const finding = kind === "finding" ? report.summary.findings[Number(key) - 1] : undefined;
  if (!finding && !Object.keys(COST_MEMBERS).includes(kind)) return undefined;

  const subject = /** @type {Subject} */ (finding ? "object" : kind), name = finding?.object ?? key;
  const isOwn = (/** @type {Row} */ row) => ({ ...row, key: lineKey(row) })[COST_MEMBERS[subject]] === name;
  const costs = costsOf(report).filter(isOwn);
  const place = /** @type {Place | undefined} */ (finding?.place ?? costView(costs, "line").rows[0] ??
    findRow(report, row => row.location && isOwn(row)));
  const allocation = subject === "object" ? findRow(report, row => row.name === name && row.site)?.site : undefined;
  return {
    subject, costs, place, allocation,
    title: finding ? `${finding.title}: ${name}`
      : subject === "line" && place ? `${place.location} in ${place.function}` : name,
    findings: finding ? [finding]
      : report.summary.findings.filter(each => isOwn({ ...each.place, object: each.object })),
  };
}

/** @param {Report} report */
function followAddress(report) {
  const dialog = /** @type {HTMLDialogElement} */ (query("#source"));
  const [[kind, key] = ["", ""]] = new URLSearchParams(location.hash.slice(1));
  const about = describeSubject(report, kind, key);
  if (!about) return dialog.close();

  const others = /** @type {Subject[]} */ (["line", "function", "object"]).filter(each => each !== about.subject);
  query("#source-title").textContent = about.title;
  query("#related").replaceChildren(
    element("ol", { class: "advice" }, ...about.findings.map(adviceItem)),
    about.allocation ? element("p", {}, "Allocated at ", lineLink(about.allocation)) : "",
    card("Costs", others.map(each => costView(about.costs, each))) ?? "");
  showSource(report, about.place);
  if (dialog.open) query("#source form button").focus();
  else dialog.showModal();
  const current = document.querySelector("#source [aria-current]"), text = query("#source-text");
  if (current instanceof HTMLElement) text.scrollTop = current.offsetTop - text.clientHeight / 2;
}

/** @param {Report} report */
function startExploring(report) {
  const dialog = /** @type {HTMLDialogElement} */ (query("#source"));
  addEventListener("hashchange", () => followAddress(report));
  dialog.addEventListener("close", () => {
    // Setting an empty hash would scroll to the top.
    if (!dialog.open && location.hash) history.pushState(null, "", location.href.split("#")[0]);
  });
  followAddress(report);
}
