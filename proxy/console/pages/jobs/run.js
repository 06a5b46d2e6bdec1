// One run, shard by shard, with the chosen shard's log.

import { CHANGED, get } from "../../api.js";
import { h, patch } from "../../dom.js";
import { count, duration, moment, percent } from "../../format.js";
import { cells, legend } from "../../parts/cells.js";
import { badge, card, facts, heading, meter } from "../../parts/controls.js";
import { empty, notice } from "../../parts/notices.js";
import { runButtons } from "./actions.js";
import { TONES, causeOf, parametersOf, stateBadge, trail } from "./labels.js";

/** @type {ShardState[]} */
const STATES = ["waiting", "running", "succeeded", "failed"];

/** @param {Session} session @param {Subject & { run: string }} subject @returns {Page} */
export function runPage(session, subject) {
  const root = h("div", { class: "stack" });
  /** @type {Record<string, number>} */
  let choice = {};
  /** @param {number} shard */
  const choose = (shard) => {
    choice = { shard };
    dispatchEvent(new Event(CHANGED));
  };
  return {
    root,
    async load() {
      /** @type {RunStatus} */
      const status = await get("jobs/run", { ...subject, ...choice });
      const { run, shards, chosen } = status;
      const buttons = h("div", { class: "row" }, runButtons(session, subject.database, run));
      patch(
        root,
        h("div", {}, trail(subject), heading(run.id, stateBadge(run), buttons)),
        h("div", {}, run.error && notice(run.state === "failed" ? "bad" : "warn", run.error)),
        h("div", { class: "card" }, summary(status)),
        h("div", {}, shards.length > 1 && shardsCard(status, choose)),
        chosen
          ? logCard(chosen, shards.length > 1)
          : card("Log", null, empty("It has not started", "Its shards appear when a scheduler takes it.")),
      );
    },
  };
}

/** @param {RunStatus} status */
function summary({ run, progress, skipped }) {
  return facts([
    ["Progress", meter(progress, percent(progress))],
    ["Rows", [count(run.rows), skipped > 0 && `, ${count(skipped)} skipped`]],
    ["Scheduled for", moment(run.scheduled_at)],
    ["Started", moment(run.started_at)],
    ["Took", duration(run.ms)],
    ["Started by", causeOf(run)],
    ["Attempt", run.attempt],
    ["Parameters", Object.keys(run.parameters).length > 0 ? parametersOf(run.parameters) : "none"],
  ]);
}

/** @param {RunStatus} status @param {(shard: number) => void} choose */
function shardsCard({ shards, chosen }, choose) {
  const squares = shards.map(({ shard, state, progress }) => {
    return { shard, kind: state, label: `Shard ${shard}: ${state}`, style: `--done: ${Math.round(progress * 100)}%` };
  });
  const tally = legend(
    STATES.map((state) => [state, `${shards.filter((shard) => shard.state === state).length} ${state}`]),
  );
  return card("Shards", tally, cells([["", squares]], chosen?.shard ?? 0, choose));
}

/** @param {Checkpoint} checkpoint @param {boolean} isOneOfMany */
function logCard({ shard, state, worker, rows, takeovers, error, skips, output }, isOneOfMany) {
  const about = [`${count(rows)} rows`, worker && `worker ${worker}`, takeovers > 0 && `taken over ${takeovers}×`]
    .filter(Boolean)
    .join(" · ");
  const body = h(
    "div",
    { class: "stack" },
    isOneOfMany && error && notice("bad", error),
    output ? h("pre", { tabindex: 0 }, output) : h("p", { class: "muted" }, "Nothing was logged."),
    skips.length > 0 && [
      h("h3", {}, "Skipped rows"),
      h("pre", { tabindex: 0 }, skips.map(({ row, reason }) => `${row}: ${reason}`).join("\n")),
    ],
  );
  return card(
    isOneOfMany ? `Log of shard ${shard}` : "Log",
    [h("span", { class: "muted" }, about), badge(TONES[state], state)],
    body,
  );
}
