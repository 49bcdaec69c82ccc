"use strict";
// The run as a band of time, with a stretch for each phase.

/** @param {number} nanoseconds */
function formatSeconds(nanoseconds) {
  return `${Number((nanoseconds / 1e9).toPrecision(3))} s`;
}

/** @param {Phase[]} phases */
function showPhases(phases) {
  const figure = query("#phases");
  if (phases.length < 2) {
    explainAbsence(figure, "The run behaves alike from start to end.");
    return;
  }
  figure.append(
    element("div", { class: "band", "aria-hidden": "true" }, ...phases.map(({ phase, from_ns, to_ns }) =>
      element("span", { style: `flex: ${to_ns - from_ns} 0 0` }, `${phase}`))),
    element("ol", {}, ...phases.map(({ from_ns, to_ns, share, functions, objects }) =>
      element("li", {}, `${formatSeconds(from_ns)} to ${formatSeconds(to_ns)}: ${formatPercent(share)} of the ` +
        `accesses, most by ${functions[0]?.function} and to ${objects[0]?.name}`))));
}
