"use strict";
// Source text, with each analysis's figures beside its lines.

/**
 * @param {Report} report
 * @param {string} file
 */
function annotationsOf(report, file) {
  const costs = costView(costsOf(report), "line").rows;
  /** @type {[string, Row[] | undefined, string][]} */
  const kinds = [
    ...COST_FIGURES.map(([title, path]) => /** @type {[string, Row[], string]} */ ([title, costs, path])),
    ["transfers", report.sharing.source_lines, "transfers"],
    ["remote", report.numa.source_lines, "remote"],
  ];
  return kinds.map(([title, rows = [], path]) => {
    /** @type {Map<number, number>} */
    const values = new Map(rows.filter(row => row.file === file && valueAt(row, path))
      .map(row => [row.line, valueAt(row, path)]));
    return { title, values, most: Math.max(...values.values()) };
  }).filter(kind => kind.values.size);
}

/**
 * @param {string} text
 * @param {number} share
 */
function numberCell(text, share) {
  return element("td", { class: "number", style: `--share: ${100 * share || 0}%` }, text);
}

/**
 * @param {Report} report
 * @param {Place | undefined} place
 */
function showSource(report, place) {
  const file = place?.file ?? "", { lines, changed } = report.sources[file] ?? {};
  query("#source-text").hidden = !place?.line || lines?.[place.line] === undefined;
  query("#source-text").replaceChildren();
  query("#source-note").textContent = "The page does not hold the source.";
  if (!place || query("#source-text").hidden) return;

  const annotations = annotationsOf(report, file);
  const body = element("tbody");
  let previous = 0;

  for (const number of Object.keys(lines).map(Number)) {
    if (number > previous + 1) body.append(element("tr", {}, element("td", { class: "note" }, "⋮")));
    previous = number;
    body.append(element("tr", number === place.line ? { "aria-current": "true" } : {},
      ...annotations.map(({ values, most }) => {
        const value = values.get(number) ?? 0;
        return numberCell(value ? formatCount(value) : "", value / most);
      }),
      element("td", { class: "number note" }, annotations.some(({ values }) => values.has(number))
        ? lineLink({ file, line: number }, `${number}`) : `${number}`),
      element("td", { class: "code" }, lines[number])));
  }
  const titles = [...annotations.map(kind => kind.title), "line", ""];
  query("#source-note").textContent =
    file + (changed ? ". It was modified after the trace, so lines may have moved." : "");
  query("#source-text").replaceChildren(element("table", {},
    element("thead", {}, element("tr", {}, ...titles.map(title => element("th", { class: "number" }, title)))),
    body));
}
