"use strict";
// The three heat maps.

/**
 * From pale yellow through teal to navy. It darkens evenly, so it also reads in grey.
 * @param {number} share from 0 to 1
 */
function heat(share) {
  return `hsl(${60 + 170 * share ** 0.6}, ${85 - 35 * Math.sin(Math.PI * share)}%, ${90 - 70 * share}%)`;
}

/** @param {number} share from 0 to 1 */
function threadColor(share) {
  return `hsl(${260 * (1 - share)}, 72%, 46%)`;
}

/** @param {number[][]} rows */
function largest(rows) {
  return Math.max(1, ...rows.map(row => Math.max(...row)));
}

/**
 * @param {number} count
 * @param {(position: number) => string} name
 * @returns {Tick[]}
 */
function evenTicks(count, name) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(count / 12)));
  return Array.from({ length: Math.ceil(count / step) },
    (_, index) => ({ at: index * step + 0.5, text: name(index * step) }));
}

/**
 * At round values of what the cells measure.
 * @param {number} count
 * @param {number} perCell
 * @returns {Tick[]}
 */
function roundTicks(count, perCell) {
  const total = count * perCell, power = 10 ** Math.max(0, Math.floor(Math.log10(total / 10)));
  const step = power * ([1, 2, 5].find(factor => total / (factor * power) <= 12) ?? 10);
  return Array.from({ length: Math.floor(total / step) + 1 },
    (_, index) => ({ at: index * step / perCell, text: formatShort(index * step) }));
}

/**
 * @param {number[][]} matrix
 * @param {(position: number) => string} name
 * @param {(value: number) => string} format
 */
function matrixGrid(matrix, name, format) {
  const most = largest(matrix), ticks = evenTicks(matrix.length, name);
  /** @type {Omit<Grid, "columnTitle" | "describe">} */
  const grid = {
    rows: matrix.length, columns: matrix.length, height: 404, square: true,
    rowTicks: ticks, columnTicks: ticks,
    color: (row, column) => matrix[row][column] ? heat(matrix[row][column] / most) : undefined,
    label: (row, column) => ({
      text: format(matrix[row][column]), color: matrix[row][column] > 0.6 * most ? "#fff" : INK,
    }),
    legend: () => ({ color: heat, low: format(0), high: format(most) }),
  };
  return grid;
}

/** @param {Report["sharing"]} sharing */
function showCommunication(sharing) {
  const figure = query("#communication"), group = sharing.threads_per_row;
  if (sharing.refused) return explainAbsence(figure, sharing.refused);
  if (sharing.thread_count < 2) return explainAbsence(figure, "Only one thread ran.");

  const threads = (/** @type {number} */ position) => `T${position * group}` +
    (group > 1 ? `–T${Math.min((position + 1) * group, sharing.thread_count) - 1}` : "");
  showGrid(figure, {
    ...matrixGrid(sharing.matrix, position => `${position * group}`, formatShort),
    rowTitle: "thread", columnTitle: group > 1 ? `thread, in groups of ${group}` : "thread",
    describe: (row, column) =>
      `${threads(row)} and ${threads(column)}: ${formatCount(sharing.matrix[row][column])}`,
  });
}

/** @param {Report["numa"]} numa */
function showNodes(numa) {
  const figure = query("#nodes");
  if (numa.refused) return explainAbsence(figure, numa.refused);
  if (numa.nodes.length < 2)
    return explainAbsence(figure, "The machine has one node. --topology replays the trace on more.");

  const known = numa.nodes.length;
  const unknown = numa.matrix.some((row, index) => row[known] || (index === known && row.some(Boolean)));
  const matrix = unknown ? numa.matrix : numa.matrix.slice(0, known).map(row => row.slice(0, known));
  const total = Math.max(1, matrix.flat().reduce((sum, value) => sum + value, 0));
  const name = (/** @type {number} */ position) => `${numa.nodes[position]?.id ?? "unknown"}`;
  if (numa.replay) figure.querySelector("figcaption")?.append(". Predicted by first touch");
  showGrid(figure, {
    ...matrixGrid(matrix, name, value => formatPercent(value / total)),
    rowTitle: "node of the thread", columnTitle: "node of the page",
    describe: (row, column) =>
      `From node ${name(row)} to node ${name(column)}: ${formatCount(matrix[row][column])} accesses`,
  });
}

/**
 * Runs of rows that belong to one object, longest first.
 * @param {AddressRow[]} rows
 */
function objectBands(rows) {
  /** @type {{name: string, first: number, count: number}[]} */
  const bands = [];
  rows.forEach((row, first) => {
    const name = row.object.startsWith("stack of ") ? "stacks" : row.object;
    // A few rows of something else do not end a band.
    const band = bands.find(each => each.name === name && first - each.first - each.count < 4);
    if (band) band.count = first - band.first + 1;
    else bands.push({ name, first, count: 1 });
  });
  return bands.filter(band => band.count * 64 >= rows.length).sort((a, b) => b.count - a.count);
}

/**
 * @param {Report["address_map"]} map
 * @param {number} threads
 */
function showAddresses(map, threads) {
  const figure = query("#addresses");
  if (map.refused || !map.rows.length) return explainAbsence(figure, map.refused ?? "No accesses.");

  const { rows } = map, bands = objectBands(rows), columns = rows[0].accesses.length;
  const most = largest(rows.map(row => row.accesses));
  const choice = element("select", { "aria-label": "Colour by" },
    ...(threads > 1 ? [element("option", { value: "thread" }, "Colour by thread")] : []),
    element("option", { value: "accesses" }, "Colour by accesses"));
  figure.querySelector("figcaption")?.append(`. A row is ${formatBytes(map.row_size)}`);
  showGrid(figure, {
    rows: rows.length, columns, height: 404, zooms: true,
    rowTicks: bands.map(band => ({
      at: band.first + band.count / 2,
      text: band.name.length > 36 ? `${band.name.slice(0, 35)}…` : band.name,
    })),
    rules: bands.flatMap(band => [band.first, band.first + band.count]),
    columnTicks: roundTicks(columns, map.column_accesses),
    columnTitle: "accesses so far",
    color(row, column) {
      if (!rows[row].accesses[column]) return undefined;
      return choice.value === "thread"
        ? threadColor(rows[row].threads[column] / (threads - 1))
        : heat(0.15 + 0.85 * Math.log(rows[row].accesses[column]) / Math.log(most + 1));
    },
    legend: () => choice.value === "thread"
      ? { color: threadColor, low: "T0", high: `T${threads - 1}` }
      : { color: share => heat(0.15 + 0.85 * share), low: "1 (log)", high: formatShort(most) },
    describe(row, column) {
      const { address, object, accesses, threads: owners } = rows[row];
      return `${address}, in ${object}: ${formatCount(accesses[column])} accesses` +
        (accesses[column] ? `, led by T${owners[column]}` : "");
    },
  }, choice);
}
