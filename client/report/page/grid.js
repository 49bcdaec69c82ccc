"use strict";
// A heat map on a canvas, which the mouse or the arrow keys read cell by cell.

/** @typedef {{left: number, top: number, width: number, height: number}} Area */

const LEGEND_ROOM = 72;
const AXIS_ROOM = 44;
const LINE_HEIGHT = 15;

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Grid} grid
 * @param {number} width
 * @returns {Area}
 */
function layOutGrid(context, grid, width) {
  const labels = Math.max(0, ...grid.rowTicks.map(tick => context.measureText(tick.text).width));
  const left = Math.min(labels, width / 3) + (grid.rowTitle ? 32 : 10);
  const room = Math.max(width - left - LEGEND_ROOM, 1);
  const height = grid.height - AXIS_ROOM - 8;
  const side = Math.min(room, height);
  return grid.square
    ? { left: Math.round(left + (room - side) / 2), top: 8, width: side, height: side }
    : { left: Math.round(left), top: 8, width: room, height };
}

/**
 * Edges fall on device pixels, so that no seams show between cells.
 * @param {Grid} grid
 * @param {Area} area
 * @param {number} row
 * @param {number} column
 * @returns {Area}
 */
function cellArea(grid, area, row, column) {
  const snap = (/** @type {number} */ value) => Math.round(value * PIXEL_RATIO) / PIXEL_RATIO;
  const x = (/** @type {number} */ at) => snap(area.left + at * area.width / grid.columns);
  const y = (/** @type {number} */ at) => snap(area.top + at * area.height / grid.rows);
  return { left: x(column), top: y(row), width: x(column + 1) - x(column), height: y(row + 1) - y(row) };
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Grid} grid
 * @param {Area} area
 */
function drawCells(context, grid, area) {
  context.textAlign = "center";
  for (let row = 0; row < grid.rows; row++) {
    for (let column = 0; column < grid.columns; column++) {
      const color = grid.color(row, column);
      if (!color) continue;
      const cell = cellArea(grid, area, row, column);
      context.fillStyle = color;
      context.fillRect(cell.left, cell.top, cell.width, cell.height);
      if (!grid.label || cell.width < 44) continue;
      const label = grid.label(row, column);
      context.fillStyle = label.color;
      context.fillText(label.text, cell.left + cell.width / 2, cell.top + cell.height / 2);
    }
  }
  context.fillStyle = context.strokeStyle = RULE;
  for (const row of grid.rules ?? [])
    context.fillRect(area.left - 6, cellArea(grid, area, row, 0).top, area.width + 6, 0.5);
  context.strokeRect(area.left, area.top, area.width, area.height);
}

/**
 * Earlier ticks win where two would overlap.
 * @param {Tick[]} ticks
 * @param {number} gap in cells
 */
function spaced(ticks, gap) {
  /** @type {Tick[]} */
  const kept = [];
  for (const tick of ticks)
    if (kept.every(other => Math.abs(other.at - tick.at) >= gap)) kept.push(tick);
  return kept;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Grid} grid
 * @param {Area} area
 */
function drawAxes(context, grid, area) {
  const measure = (/** @type {Tick[]} */ ticks) =>
    Math.max(0, ...ticks.map(tick => context.measureText(tick.text).width));
  const across = area.width / grid.columns, down = area.height / grid.rows;
  const bottom = area.top + area.height;

  context.fillStyle = MUTED;
  context.textAlign = "right";
  for (const tick of spaced(grid.rowTicks, LINE_HEIGHT / down))
    context.fillText(tick.text, area.left - 8, area.top + tick.at * down, area.left - 8);
  context.textAlign = "center";
  for (const tick of spaced(grid.columnTicks, (measure(grid.columnTicks) + 6) / across))
    context.fillText(tick.text, area.left + tick.at * across, bottom + 13);
  context.fillStyle = INK;
  context.fillText(grid.columnTitle, area.left + area.width / 2, bottom + 34);
  context.save();
  context.translate(area.left - measure(grid.rowTicks) - 22, area.top + area.height / 2);
  context.rotate(-Math.PI / 2);
  context.fillText(grid.rowTitle ?? "", 0, 0);
  context.restore();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Grid} grid
 * @param {Area} area
 */
function drawLegend(context, grid, area) {
  const legend = grid.legend(), left = area.left + area.width + 12;
  for (let y = 0; y < area.height; y++) {
    context.fillStyle = legend.color(1 - y / area.height);
    context.fillRect(left, area.top + y, 10, 1);
  }
  context.fillStyle = MUTED;
  context.textAlign = "left";
  context.fillText(legend.high, left + 15, area.top + 6);
  context.fillText(legend.low, left + 15, area.top + area.height - 6);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Grid} grid
 */
function drawGrid(canvas, grid) {
  const width = canvas.clientWidth, context = contextOf(canvas);
  canvas.width = width * PIXEL_RATIO;
  canvas.height = grid.height * PIXEL_RATIO;
  context.scale(PIXEL_RATIO, PIXEL_RATIO);
  context.fillStyle = "#fff";
  context.fillRect(0, 0, width, grid.height);
  context.font = `12px ${FONT}`;
  context.textBaseline = "middle";

  const area = layOutGrid(context, grid, width);
  drawCells(context, grid, area);
  drawAxes(context, grid, area);
  drawLegend(context, grid, area);
  return area;
}

/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/**
 * @param {HTMLElement} figure
 * @param {Grid} grid
 * @param {HTMLElement[]} controls whose changes call for drawing again
 */
function showGrid(figure, grid, ...controls) {
  const canvas = element("canvas", {
    tabindex: "0", role: "application", style: `height: ${grid.height}px`,
    "aria-label": `${figure.querySelector("h2")?.textContent}. Arrow keys read the cells.`,
  });
  const cursor = element("div", { class: "cursor", hidden: "" });
  const readout = element("p", { class: "readout", "aria-live": "polite" });
  figure.append(element("div", { class: "plot" }, canvas, cursor), readout);
  addControls(figure, canvas, ...controls,
    ...grid.zooms ? [button("Zoom in", () => scale(2)), button("Zoom out", () => scale(1 / 2))] : []);

  let area = drawGrid(canvas, grid), row = 0, column = 0;
  let zoom = { row, column, rows: grid.rows, columns: grid.columns };
  const redraw = () => { area = drawGrid(canvas, partOf(grid, zoom)); };
  const scale = (/** @type {number} */ factor) => {
    if (!grid.zooms) return;
    zoom = zoomed(grid, zoom, factor, row, column);
    redraw();
    select(row, column);
  };
  const leave = () => { cursor.hidden = true; readout.textContent = ""; };
  const select = (/** @type {number} */ toRow, /** @type {number} */ toColumn) => {
    row = Math.max(0, Math.min(Math.floor(toRow), grid.rows - 1));
    column = Math.max(0, Math.min(Math.floor(toColumn), grid.columns - 1));
    const { row: top, column: left } = zoom;
    zoom = zoomed(grid, zoom, 1, row, column);
    if (zoom.row !== top || zoom.column !== left) redraw();
    for (const [side, pixels] of Object.entries(cellArea(partOf(grid, zoom), area, row - zoom.row, column - zoom.column)))
      cursor.style.setProperty(side, `${pixels}px`);
    cursor.hidden = false;
    readout.textContent = grid.describe(row, column);
  };

  addEventListener("resize", redraw);
  for (const control of controls) control.addEventListener("change", redraw);
  canvas.addEventListener("focus", () => select(row, column));
  canvas.addEventListener("blur", leave);
  canvas.addEventListener("mouseleave", leave);
  const inside = (/** @type {number} */ share) => Math.max(0, Math.min(share, 0.9999));
  canvas.addEventListener("mousemove", event => select(
    zoom.row + inside((event.offsetY - area.top) / area.height) * zoom.rows,
    zoom.column + inside((event.offsetX - area.left) / area.width) * zoom.columns));
  canvas.addEventListener("dblclick", event => scale(event.shiftKey ? 1 / 2 : 2));
  canvas.addEventListener("keydown", event => {
    const arrow = ARROWS[event.key], step = event.shiftKey ? 10 : 1;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (["+", "=", "-"].includes(event.key)) scale(event.key === "-" ? 1 / 2 : 2);
    if (!arrow) return;
    event.preventDefault();
    select(row + arrow[0] * step, column + arrow[1] * step);
  });
}
