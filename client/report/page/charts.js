"use strict";
// The line charts, drawn by Chart.js.

/**
 * @typedef {object} Axis
 * @property {string} title
 * @property {(value: number) => string} format
 * @property {number} [step]
 */

/** @typedef {{x: number, y: number}} Point */

/**
 * Paints the background, for saved pictures, and a named rule at each mark.
 * @param {{x: number, text: string}[]} marks
 * @returns {import("chart.js").Plugin<"line">}
 */
function backdrop(marks) {
  return {
    id: "backdrop",
    beforeDraw({ ctx, width, height }) {
      ctx.fillStyle = "#fff";
      ctx.fillRect(0, 0, width, height);
    },
    afterDraw({ ctx, chartArea, scales }) {
      ctx.font = `12px ${FONT}`;
      ctx.textAlign = "right";
      ctx.fillStyle = MUTED;
      for (const mark of marks.filter(each => each.x <= scales.x.max)) {
        const x = scales.x.getPixelForValue(mark.x);
        ctx.fillRect(x, chartArea.top, 1, chartArea.bottom - chartArea.top);
        ctx.fillText(mark.text, x - 4, chartArea.top + 14);
      }
    },
  };
}

/**
 * @param {Axis} axis
 * @returns {import("chart.js").ScaleOptionsByType<"linear"> | {}}
 */
function scaleOf(axis) {
  return {
    title: { display: true, text: axis.title, color: INK },
    grid: { color: "#eef1f4" },
    ticks: { callback: axis.format, stepSize: axis.step, maxRotation: 0, includeBounds: false },
  };
}

/**
 * @param {HTMLElement} figure
 * @param {Point[]} points
 * @param {Axis} x
 * @param {Axis} y
 * @param {{x: number, text: string}[]} marks
 */
function showChart(figure, points, x, y, marks = []) {
  const describe = (/** @type {Point} */ point) => `${x.format(point.x)}: ${y.format(point.y)}`;
  const canvas = element("canvas", {
    tabindex: "0", role: "application",
    "aria-label": `${figure.querySelector("h2")?.textContent}. Arrow keys read the points.`,
  });
  const readout = element("p", { class: "readout", "aria-live": "polite" });
  figure.append(element("div", { class: "plot chart" }, canvas), readout);
  addControls(figure, canvas);

  Chart.defaults.font.family = FONT;
  Chart.defaults.color = MUTED;
  const chart = new Chart(canvas, {
    type: "line",
    data: {
      datasets: [{
        data: points, borderColor: ACCENT, backgroundColor: `${ACCENT}20`, borderWidth: 2,
        fill: true, pointRadius: 0,
      }],
    },
    options: {
      animation: false, maintainAspectRatio: false, devicePixelRatio: PIXEL_RATIO,
      interaction: { mode: "index", intersect: false },
      scales: {
        x: { type: "linear", min: points[0].x, max: points[points.length - 1].x, ...scaleOf(x) },
        y: { beginAtZero: true, ...scaleOf(y) },
      },
      plugins: {
        legend: { display: false },
        tooltip: {
          displayColors: false,
          callbacks: { title: () => "", label: item => describe(item.parsed) },
        },
      },
    },
    plugins: [backdrop(marks)],
  });

  let index = -1;
  canvas.addEventListener("keydown", event => {
    const step = ARROWS[event.key]?.[1];
    if (!step) return;
    event.preventDefault();
    index = Math.max(0, Math.min(index + step, points.length - 1));
    readout.textContent = describe(points[index]);
    chart.setActiveElements([{ datasetIndex: 0, index }]);
    chart.update();
  });
}

/**
 * @param {Report["reuse"]} reuse
 * @param {Level[]} levels
 */
function showReuse(reuse, levels) {
  if (reuse.refused || !reuse.curve.length) {
    for (const id of ["#curve", "#working-set"])
      explainAbsence(query(id), reuse.refused ?? "No accesses.");
    return;
  }
  const marks = levels.flatMap(({ name, size }) =>
    size && name !== "L1I" ? [{ x: Math.log2(size), text: name }] : []);
  // A cache of a few lines misses so often that it would flatten the rest.
  const curve = reuse.curve.filter(point =>
    point.miss_ratio !== null && (point.size >= 1024 || (reuse.footprint ?? 0) < 65536));

  if (curve.length)
    showChart(query("#curve"),
      curve.map(point => ({ x: Math.log2(point.size), y: point.miss_ratio ?? 0 })),
      { title: "cache size", format: power => formatBytes(2 ** power), step: 2 },
      { title: "miss ratio", format: formatPercent }, marks);
  else explainAbsence(query("#curve"), "The bursts are too short to show it.");
  if (!reuse.working_set) {
    explainAbsence(query("#working-set"), "Bursts cannot show it.");
    return;
  }
  const { interval, sizes } = reuse.working_set;
  query("#working-set figcaption").append(`Data touched in each ${formatCount(interval)} accesses`);
  showChart(query("#working-set"), sizes.map((size, index) => ({ x: index * interval, y: size })),
    { title: "accesses so far", format: formatShort },
    { title: "working set", format: formatBytes, step: 2 ** Math.ceil(Math.log2(Math.max(...sizes) / 6)) });
}
