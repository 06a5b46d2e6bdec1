import { get, post } from "../api.js";
import { h, patch } from "../dom.js";
import { count, counted, duration, percent, sum } from "../format.js";
import { badge, card, heading, meter, segments } from "../parts/controls.js";
import { actionButton, empty } from "../parts/notices.js";
import { table } from "../parts/table.js";
import { explainBox, locateBox } from "./routing.js";

/** @type {Record<Statement["route"], Tone>} */
const TONES = { single: "plain", scatter: "info", gather: "warn", other: "plain" };
/** @type {Record<string, (statement: Statement) => boolean>} */
const FILTERS = {
  Application: (row) => !row.is_of_jobs,
  "Across shards": (row) => row.calls_across > 0 && !row.is_of_jobs,
  Failing: (row) => row.errors > 0,
  "Job tables": (row) => row.is_of_jobs,
};
const FIRST_ROWS = 25;
const LONG_RUNNING_MS = 1000;

/** @param {Session} session @param {URLSearchParams} query @returns {Page} */
export function statementsPage(session, query) {
  const [explain, running, list, filters] = [explainBox(session), h("div"), h("div"), h("div")];
  const search = h("input", {
    type: "search",
    placeholder: "Filter by text",
    "aria-label": "Filter by text",
    oninput: () => draw(),
  });
  /** @type {Statements} */
  let latest = { statements: [], count: 0, running: [] };
  let filter = Object.keys(FILTERS).find((name) => name === query.get("show")) ?? "Application";
  let sortedBy = "Share of time";
  let most = FIRST_ROWS;

  /** @returns {import("../parts/table.js").Column<Statement>[]} */
  function columns() {
    const load = sum(latest.statements.map((row) => row.load)) || 1;
    return [
      {
        title: "Statement",
        kind: "wide",
        cell: (row) => [
          h(
            "button",
            { class: "sql", title: "Put it in the Explain box", onclick: () => explain.offer(row.database, row.sql) },
            row.sql,
          ),
          session.databases.length > 1 && h("span", { class: "muted" }, row.database),
        ],
      },
      { title: "Route", cell: (row) => row.route !== "other" && badge(TONES[row.route], row.route) },
      {
        title: "Shards",
        kind: "number",
        hint: "On average",
        cell: (row) => count(row.mean_shards),
        rank: (row) => row.mean_shards,
      },
      {
        title: "Share of time",
        hint: "In the last minute",
        cell: (row) => meter(row.load / load, percent(row.load / load)),
        rank: (row) => row.load,
      },
      {
        title: "Calls/s",
        kind: "number",
        cell: (row) => count(row.calls_per_second),
        rank: (row) => row.calls_per_second,
      },
      { title: "p50", kind: "number", cell: (row) => duration(row.p50_ms), rank: (row) => row.p50_ms },
      { title: "p99", kind: "number", cell: (row) => duration(row.p99_ms), rank: (row) => row.p99_ms },
      { title: "Calls", kind: "number", cell: (row) => count(row.calls), rank: (row) => row.calls },
      { title: "Total", kind: "number", cell: (row) => duration(row.total_ms), rank: (row) => row.total_ms },
      {
        title: "Errors",
        kind: "number",
        cell: (row) =>
          row.errors > 0
            ? [h("b", { class: "alarming" }, count(row.errors)), h("small", {}, `error ${row.last_error}`)]
            : 0,
        rank: (row) => row.errors,
      },
    ];
  }

  function draw() {
    const text = search.value.trim().toLowerCase();
    const rows = latest.statements.filter(
      (row) => FILTERS[filter](row) && (row.sql + row.fingerprint).toLowerCase().includes(text),
    );
    /** @param {string} title */
    const sort = (title) => {
      sortedBy = title;
      draw();
    };
    const none =
      latest.count === 0
        ? empty("No statements yet", `They appear here once a client of ${session.listen} runs some.`)
        : empty("No statement matches", "Choose another filter, or clear its text.");
    const showAll = () => {
      most = Infinity;
      draw();
    };
    const rest = latest.count - latest.statements.length;
    patch(
      list,
      rows.length > 0 ? table(columns(), rows, { sortedBy, sort, most }) : none,
      rows.length > most && h("button", { class: "small", onclick: showAll }, `Show all ${rows.length}`),
      rest > 0 &&
        rows.length <= most &&
        h("p", { class: "muted" }, `SHOW RHUMB STATEMENTS also lists ${counted(rest, "cheaper one")}.`),
    );
    patch(
      filters,
      segments("Show", Object.keys(FILTERS), filter, (chosen) => {
        filter = chosen;
        draw();
      }),
    );
    patch(running, runningCard(latest.running.filter((row) => row.ms >= LONG_RUNNING_MS)));
  }

  const reset = actionButton(session, {
    verb: "Reset",
    question: "Empty this proxy's list of statements? Its metrics go on.",
    success: "The list starts afresh.",
    work: () => post("order", { order: "reset_statements" }),
  });
  const tools = h("div", { class: "pair" }, explain.root, locateBox(session));
  return {
    root: h(
      "div",
      { class: "stack" },
      heading("Statements"),
      tools,
      running,
      card("Costliest", [search, filters, reset], list),
    ),
    async load() {
      latest = await get("statements");
      draw();
    },
  };
}

/** @param {Statements["running"]} rows */
function runningCard(rows) {
  /** @type {import("../parts/table.js").Column<(typeof rows)[number]>[]} */
  const columns = [
    { title: "Statement", kind: "wide", cell: (row) => h("code", {}, row.sql) },
    { title: "Running for", kind: "number", cell: (row) => duration(row.ms) },
    { title: "Client", cell: (row) => `${row.user}@${row.host}` },
    { title: "Connection", kind: "number", cell: (row) => row.id },
  ];
  return rows.length > 0 && card("Running for over a second", null, table(columns, rows));
}
