// Which job waits for which, from left to right.

import { h, svg } from "../../dom.js";
import { TONES, address } from "./labels.js";

const [WIDTH, HEIGHT, COLUMN, ROW, MARGIN] = [190, 48, 260, 68, 12];
const LONGEST_NAME = 21;

/**
 * Each job goes to the right of all its predecessors, and as near to its first one's row as is free.
 * @param {Map<string, Job>} jobs
 */
function arrange(jobs) {
  /** @type {Map<string, { column: number, row: number }>} */
  const places = new Map();
  const taken = new Set();
  /** @param {string} name */
  const place = (name) => {
    const known = places.get(name);
    if (known) return known;
    // Set first, so that even a cycle ends.
    const own = { column: 0, row: 0 };
    places.set(name, own);
    const before = (jobs.get(name)?.after ?? []).map(({ job }) => place(job));
    own.column = Math.max(-1, ...before.map(({ column }) => column)) + 1;
    own.row = before[0]?.row ?? 0;
    while (taken.has(`${own.column} ${own.row}`)) own.row++;
    taken.add(`${own.column} ${own.row}`);
    return own;
  };
  for (const job of jobs.values()) if (job.after.length > 0) place(job.name);
  return new Map(
    [...places].map(([name, { column, row }]) => [name, { x: MARGIN + column * COLUMN, y: MARGIN + row * ROW }]),
  );
}

/** @param {number} x @param {number} y @param {number} length @param {number} end */
function curve(x, y, length, end) {
  return `C${x + length / 2} ${y} ${x + length / 2} ${end} ${x + length} ${end}`;
}

/** @param {string} database @param {Job[]} all */
export function graph(database, all) {
  const jobs = new Map(all.map((job) => [job.name, job]));
  const places = arrange(jobs);
  const arrows = all.flatMap(({ name, after }) =>
    after.map(({ job, within_ms }) => {
      const [from, to] = [places.get(job), places.get(name)];
      if (!from || !to) return null;
      const [start, end, gap] = [from.y + HEIGHT / 2, to.y + HEIGHT / 2, COLUMN - WIDTH];
      // An arrow that skips a column passes between its rows.
      const lane = to.x - from.x > COLUMN ? from.y - (ROW - HEIGHT) / 2 : start;
      const out = lane === start ? "" : `${curve(from.x + WIDTH, start, gap, lane)}H${to.x - gap}`;
      const line = `M${from.x + WIDTH} ${start}${out}${curve(to.x - gap, lane, gap - 8, end)}h6`;
      return [
        svg("path", { class: within_ms === null ? "arrow" : "arrow loose", d: line }),
        svg("path", { class: "arrow", d: `M${to.x - 7} ${end - 4}l5 4-5 4` }),
      ];
    }),
  );
  const boxes = [...places].map(([name, { x, y }]) => {
    const state = jobs.get(name)?.latest?.state;
    return svg(
      "a",
      { href: address({ database, job: name }), class: state ? TONES[state] : "plain" },
      svg("title", {}, name),
      svg("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 8 }),
      svg("text", { x: x + 12, y: y + 20 }, name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name),
      svg("text", { x: x + 12, y: y + 37, class: "state" }, state ?? (jobs.has(name) ? "never run" : "unknown")),
    );
  });
  const width = Math.max(...[...places.values()].map(({ x }) => x)) + WIDTH + MARGIN;
  const height = Math.max(...[...places.values()].map(({ y }) => y)) + HEIGHT + MARGIN;
  return h("div", { class: "scrolls" }, svg("svg", { class: "graph", width, height }, arrows, boxes));
}
