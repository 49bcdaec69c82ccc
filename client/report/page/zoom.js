"use strict";
// A part of a grid, as a grid of its own.

const FEWEST_CELLS = 4;

/**
 * @param {Grid} grid
 * @param {Zoom} zoom
 * @returns {Grid}
 */
function partOf(grid, { row, column, rows, columns }) {
  const within = (/** @type {Tick[]} */ ticks, /** @type {number} */ first, /** @type {number} */ count) =>
    ticks.map(tick => ({ ...tick, at: tick.at - first })).filter(tick => tick.at >= 0 && tick.at <= count);
  return {
    ...grid, rows, columns,
    rowTicks: within(grid.rowTicks, row, rows), columnTicks: within(grid.columnTicks, column, columns),
    rules: grid.rules?.map(at => at - row).filter(at => at > 0 && at < rows),
    color: (down, across) => grid.color(row + down, column + across),
  };
}

/**
 * Scales the view by a factor, around a cell that stays in its place and in view.
 * @param {Grid} grid
 * @param {Zoom} zoom
 * @param {number} factor
 * @param {number} row
 * @param {number} column
 * @returns {Zoom}
 */
function zoomed(grid, zoom, factor, row, column) {
  /** @type {(first: number, count: number, all: number, at: number) => [number, number]} */
  const along = (first, count, all, at) => {
    const length = Math.min(all, Math.max(FEWEST_CELLS, Math.round(count / factor)));
    const before = Math.max(0, Math.min(length - 1, Math.round((at - first) * length / count)));
    return [Math.max(0, Math.min(all - length, at - before)), length];
  };
  const [top, rows] = along(zoom.row, zoom.rows, grid.rows, row);
  const [left, columns] = along(zoom.column, zoom.columns, grid.columns, column);
  return { row: top, column: left, rows, columns };
}
