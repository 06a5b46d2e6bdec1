import { get } from "../api.js";
import { h, patch } from "../dom.js";
import { count, counted, duration, percent, sum } from "../format.js";
import { chart, linear, logarithmic } from "../parts/chart.js";
import { heading, segments } from "../parts/controls.js";
import { notice } from "../parts/notices.js";
import { groupsCard } from "./groups.js";
import { heatOf, heatMap } from "./heat-map.js";

const SPANS = /** @type {const} */ (["1 min", "5 min", "15 min"]);
const LONGEST_SPAN_MS = 900_000;
const MOST_CONCERNS = 5;

/** @param {Session} session @returns {Page} */
export function overviewPage(session) {
  const charts = [
    chart(
      "Statements a second",
      [
        { name: "all", colour: "first", of: (point) => point.statements },
        { name: "writes", colour: "second", of: (point) => point.writes },
        { name: "across shards", colour: "third", of: (point) => point.across },
      ],
      count,
      linear,
    ),
    chart(
      "Latency",
      [
        { name: "p99", colour: "first", of: (point) => point.p99_ms },
        { name: "p50", colour: "second", of: (point) => point.p50_ms },
      ],
      duration,
      logarithmic,
    ),
    chart("Errors a second", [{ name: "failed", colour: "alarm", of: (point) => point.errors }], count, linear),
  ];
  const [head, concerns, groups, shards] = [h("div"), h("div", { class: "concerns" }), h("div"), heatMap(session)];
  /** @type {Point[]} */
  let points = [];
  /** @type {(typeof SPANS)[number]} */
  let span = "5 min";

  /** @param {Overview} overview */
  function draw(overview) {
    const { status } = overview;
    const about = `${counted(status.clients, "client")} · up ${duration(status.uptime_seconds * 1000)} · version ${status.version}`;
    const spans = segments("Span of the charts", SPANS, span, (chosen) => {
      span = chosen;
      draw(overview);
    });
    patch(head, heading("Overview", h("span", { class: "muted" }, about), spans));
    const found = concernsOf(overview, points.slice(-10));
    const more = found.length > MOST_CONCERNS && notice("plain", `And ${found.length - MOST_CONCERNS} more.`);
    patch(
      concerns,
      found.length > 0
        ? [found.slice(0, MOST_CONCERNS), more]
        : notice("good", "Every server is up, and no shard stands out."),
    );
    charts.forEach((chart) => chart.show(within(points, parseInt(span) * 60_000)));
    shards.show(overview);
    patch(groups, groupsCard(session, status.groups));
  }

  return {
    root: h(
      "div",
      { class: "stack" },
      head,
      concerns,
      h(
        "div",
        { class: "charts" },
        charts.map((chart) => chart.root),
      ),
      shards.root,
      groups,
    ),
    async load() {
      /** @type {Overview} */
      const overview = await get("overview", { after: points.at(-1)?.at ?? 0 });
      points = within([...points, ...overview.points], LONGEST_SPAN_MS);
      draw(overview);
    },
  };
}

/** @param {Point[]} points @param {number} ms */
function within(points, ms) {
  return points.filter((point) => point.at >= points[points.length - 1].at - ms);
}

/** What somebody on call should look at, the worst first. @param {Overview} overview @param {Point[]} latest */
function concernsOf({ status, hot_keys }, latest) {
  /** @type {HTMLElement[][]} */
  const [bad, odd] = [[], []];
  if (status.is_stopping) bad.push(notice("bad", "This proxy is stopping."));
  for (const { name, is_writable, in_doubt, servers } of status.groups) {
    if (!is_writable) bad.push(notice("bad", `Group ${name} has no primary that takes writes.`));
    if (in_doubt > 0) bad.push(notice("bad", `Group ${name} has ${counted(in_doubt, "transaction")} in doubt.`));
    for (const { address, state, lag_ms, pool } of servers) {
      if (state === "down") bad.push(notice("bad", `${address} of group ${name} does not answer.`));
      if (state === "lagging")
        odd.push(notice("warn", `${address} of group ${name} is ${duration(lag_ms)} behind, and gets no reads.`));
      if (pool.waiting > 0)
        odd.push(notice("warn", `The pool to ${address} is full, with ${count(pool.waiting)} waiting.`));
    }
  }
  const failing = sum(latest.map((point) => point.errors)) / sum(latest.map((point) => point.statements));
  if (failing > 0.05)
    odd.push(
      notice(
        "warn",
        `${percent(failing)} of the statements fail. `,
        h("a", { href: "#statements?show=Failing" }, "See which"),
      ),
    );
  if (status.reload_fault) odd.push(notice("warn", "The last reload failed. ", h("a", { href: "#rules" }, "See why")));
  for (const database of status.databases) {
    const [hottest] = heatOf(database, "Load", status.window_seconds)
      .filter((heat) => heat.isHot)
      .sort((a, b) => b.ratio - a.ratio);
    if (!hottest) continue;
    const key = hot_keys.find((key) => key.database === database.name && key.shard === hottest.shard);
    const cause = key && [" Its hottest key is ", h("code", {}, `${key.column} = ${key.value}`), "."];
    odd.push(
      notice(
        "warn",
        `Shard ${hottest.shard} of ${database.name} has ${count(hottest.ratio)} times the mean load.`,
        cause,
      ),
    );
  }
  return [...bad, ...odd];
}
