// What the page reads of the report. The manual pages of the analyses list every member.

declare const Chart: typeof import("chart.js").Chart;

interface Place {
  function: string;
  location: string;
  file?: string;
  line?: number;
}

interface Finding {
  problem: boolean;
  text: string;
  place?: Place;
}

interface Advice {
  rank: number;
  title: string;
  object: string;
  place?: Place;
  evidence: string;
  change: string;
  share: number;
  speedup?: number;
}

type Subject = "object" | "function" | "line";

/** A row of a table, whose columns name members by a path such as "misses.L1D". */
type Row = Record<string, any>;

interface Part {
  /** Why the analysis cannot use this trace. The part then has no other member. */
  refused?: string;
  findings: Finding[];
}

interface Tables {
  objects: Row[];
  fields?: Row[];
  functions: Row[];
  source_lines: Row[];
}

interface Side {
  thread: number;
  read: string;
  written: string;
  sites: (Place & { field: string; kind: string })[];
}

interface Level {
  name: string;
  size?: number;
}

interface AddressRow {
  address: string;
  object: string;
  accesses: number[];
  threads: number[];
}

interface Phase {
  phase: number;
  from_ns: number;
  to_ns: number;
  share: number;
  functions: { function: string }[];
  objects: { name: string }[];
}

interface Report {
  trace: {
    file: string;
    command?: string[];
    pid?: number;
    host?: string;
    engine: string;
    exact: boolean;
    estimate: boolean;
    warnings: string[];
  };
  summary: { findings: Advice[]; notes: string[] };
  locality: Part & { costs: Row[]; waiting?: { share: number; place: Place } };
  counts: Part & { instructions: number; reads: number; writes: number; lost: number; threads: Row[] };
  sharing: Part & Tables & {
    thread_count: number;
    threads_per_row: number;
    matrix: number[][];
    lines: Row[];
  };
  numa: Part & Tables & {
    replay: boolean;
    nodes: { id: number }[];
    /** Has one more row and column than there are nodes, for unknown. */
    matrix: number[][];
    threads: Row[];
  };
  cache: Part & Tables & { levels: Record<string, Level>; threads: Row[] };
  reuse: Part & {
    footprint?: number;
    curve: { size: number; miss_ratio: number | null }[];
    working_set?: { interval: number; sizes: number[] };
  };
  phases: Part & { phases: Phase[] };
  address_map: Part & { row_size: number; column_accesses: number; rows: AddressRow[] };
  sources: Record<string, { changed: boolean; lines: Record<string, string> }>;
}

interface Column {
  title: string;
  path: string;
  /** Makes it a column of numbers. */
  format?: (value: number) => string;
  /** Draws a bar behind each number. */
  bars?: boolean;
  render?: (row: Row) => Node | string;
}

interface View {
  title: string;
  rows: Row[];
  columns: Column[];
}

/** A label at a position along an axis, counted in cells. */
interface Tick {
  at: number;
  text: string;
}

/** The cells of a grid that are in view. */
interface Zoom {
  row: number;
  column: number;
  rows: number;
  columns: number;
}

interface Grid {
  rows: number;
  columns: number;
  height: number;
  square?: boolean;
  zooms?: boolean;
  rowTicks: Tick[];
  columnTicks: Tick[];
  rowTitle?: string;
  columnTitle: string;
  /** Rows that have a rule before them. */
  rules?: number[];
  /** Nothing for an empty cell. */
  color: (row: number, column: number) => string | undefined;
  /** Written in the cell, if it is large enough. */
  label?: (row: number, column: number) => { text: string; color: string };
  describe: (row: number, column: number) => string;
  legend: () => { color: (share: number) => string; low: string; high: string };
}
