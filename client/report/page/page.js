"use strict";

/** @param {Report} report */
function showHeader({ trace, counts, sharing, reuse }) {
  const [program = trace.file, ...words] = trace.command ?? [];
  const command = [program.split("/").pop(), ...words].join(" ");
  /** @type {[string, number | undefined, (value: number) => string][]} */
  const totals = [
    [sharing.thread_count === 1 ? "thread" : "threads", sharing.thread_count, formatCount],
    [trace.exact || trace.engine === "bursts" ? "instructions" : "recorded instructions", counts.instructions, formatShort],
    ["reads", counts.reads, formatShort],
    ["writes", counts.writes, formatShort],
    ["data touched", reuse.footprint, formatBytes],
  ];

  document.title = `${command}: memory report`;
  query("#command").textContent = command.length > 120 ? `${command.slice(0, 119)}…` : command;
  query("#about").textContent = `Process ${trace.pid} on ${trace.host}, traced by the ${trace.engine} engine`;
  for (const [title, value, format] of totals)
    if (value !== undefined)
      query("#totals").append(element("div", {}, element("dt", {}, title), element("dd", {}, format(value))));
}

/**
 * What limits the report comes first, then what to change, then the rest.
 * @param {Report} report
 */
function showFindings(report) {
  const { trace, counts } = report;
  const caveats = trace.warnings.map(text => `${text[0].toUpperCase()}${text.slice(1)}.`);
  if (trace.engine === "bursts")
    caveats.unshift("This is an estimate for the whole run, from bursts. A figure's 95% interval follows it.");
  else if (trace.estimate) caveats.unshift("This is an estimate: the figures count samples, not every access.");
  else if (!trace.exact) caveats.unshift("The trace does not have every access. The figures count those that it has.");
  if (counts.lost) caveats.push(`${formatCount(counts.lost)} records were lost, and are not counted.`);

  /** @type {[string, Finding[] | undefined][]} */
  const sources = [
    ["Caveat", caveats.map(text => ({ text, problem: true }))],
    ["Sharing", report.sharing.findings], ["NUMA", report.numa.findings],
    ["Cache", report.cache.findings], ["Reuse", report.reuse.findings],
  ];
  const findings = sources.flatMap(([tag, list = []]) => list.map(finding => ({ tag, ...finding })));
  findings.sort((a, b) => Number(b.problem) - Number(a.problem));
  query("#findings").append(...findings.map(({ tag, problem, text, place }) =>
    element("li", { class: problem ? "problem" : "" }, element("span", { class: "tag" }, tag),
      element("span", {}, `${text} `, place ? lineLink(place, "Source") : ""))));
}

/** @param {Report} report */
function showReport(report) {
  showHeader(report);
  showSummary(report);
  showFindings(report);
  showPhases(report.phases.phases);
  showCommunication(report.sharing);
  showNodes(report.numa);
  showAddresses(report.address_map, report.sharing.thread_count);
  showReuse(report.reuse, Object.values(report.cache.levels ?? {}));
  showCard("costs", "Estimated costs",
    /** @type {Subject[]} */ (["line", "function", "object"]).map(subject => costView(costsOf(report), subject)));
  if (!report.sharing.refused) showSharingTables(report);
  if (!report.numa.refused) showNumaTables(report);
  if (!report.cache.refused) showCacheTables(report);
  /* A scroll bar may have appeared since the first chart was laid out. */
  dispatchEvent(new Event("resize"));
  startExploring(report);
}

showReport(JSON.parse(query("#report").textContent ?? ""));
