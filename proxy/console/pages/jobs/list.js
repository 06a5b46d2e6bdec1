// All jobs of a database.

import { get } from "../../api.js";
import { h, patch } from "../../dom.js";
import { counted, moment } from "../../format.js";
import { badge, card, heading, picker } from "../../parts/controls.js";
import { empty, notice } from "../../parts/notices.js";
import { table } from "../../parts/table.js";
import { scheduleButtons } from "./actions.js";
import { graph } from "./graph.js";
import { jobPage } from "./job.js";
import { address, link, scheduleOf, stateBadge } from "./labels.js";
import { runPage } from "./run.js";

const MOST_CONCERNS = 5;

/** @param {Session} session @param {URLSearchParams} query @returns {Page} */
export function jobsPage(session, query) {
  const own = session.databases.filter(({ is_own }) => is_own).map(({ name }) => name);
  if (own.length === 0) {
    const none = empty(
      "This user has no databases",
      "Add those whose jobs it may see to its ",
      h("code", {}, "databases"),
      " in the rules.",
    );
    return {
      root: h("div", { class: "stack" }, heading("Jobs"), h("div", { class: "card" }, none)),
      load: async () => {},
    };
  }
  const [database, job, trigger, run] = [
    query.get("database") ?? own[0],
    query.get("job"),
    query.get("trigger"),
    query.get("run"),
  ];
  if (job && run) return runPage(session, { database, job, run });
  if (job) return jobPage(session, trigger ? { database, job, trigger } : { database, job });

  const [body, databases] = [h("div", { class: "stack" }), picker("Database", own, database)];
  databases.onchange = () => (location.hash = address({ database: databases.value }));
  return {
    root: h("div", { class: "stack" }, heading("Jobs", h("div", { class: "row" }, databases)), body),
    async load() {
      /** @type {Job[]} */
      const jobs = await get("jobs", { database });
      const none = empty(
        `No jobs in ${database} yet`,
        "They appear here once ",
        h("code", {}, "rhumb jobs serve"),
        " has read them, or one has run.",
      );
      patch(
        body,
        h("div", { class: "concerns" }, concernsOf(database, jobs)),
        card("Schedules", null, jobs.length > 0 ? schedules(session, database, jobs) : none),
        jobs.some((job) => job.after.length > 0) && card("Dependencies", null, graph(database, jobs)),
      );
    },
  };
}

/** @param {string} database @param {Job[]} jobs */
function concernsOf(database, jobs) {
  const failed = jobs.flatMap(({ latest }) => (latest?.state === "failed" ? [latest] : []));
  const unserved = jobs.filter((job) => job.kind !== null && job.schedulers.length === 0);
  /** @param {Run} run */
  const failure = ({ job, id: run, error }) =>
    notice("bad", link({ database, job, run }, `The last run of ${job}`), ` failed: ${error?.split("\n")[0]}`);
  return [
    failed.slice(0, MOST_CONCERNS).map(failure),
    unserved.length > 0 &&
      notice(
        "warn",
        `No scheduler is serving ${counted(unserved.length, "job")}. Start `,
        h("code", {}, "rhumb jobs serve"),
        ".",
      ),
  ];
}

/** @param {Session} session @param {string} database @param {Job[]} jobs */
function schedules(session, database, jobs) {
  /** @param {Run} run */
  const last = (run) => link({ database, job: run.job, run: run.id }, stateBadge(run), " ", moment(run.started_at));
  /** @type {import("../../parts/table.js").Column<Job>[]} */
  const columns = [
    {
      title: "Job",
      cell: ({ name, kind }) => [
        link({ database, job: name }, h("b", {}, name)),
        h("span", { class: "muted" }, kind && ` ${kind}`),
      ],
    },
    { title: "When", cell: (job) => scheduleOf(database, job) },
    { title: "Next", cell: (job) => (job.is_paused ? badge("warn", "paused") : moment(job.next_at)) },
    { title: "Last run", cell: ({ latest }) => (latest ? last(latest) : h("span", { class: "muted" }, "never")) },
    {
      title: "Schedulers",
      kind: "number",
      cell: (job) => job.kind && (job.schedulers.length || badge("warn", "none")),
    },
    {
      title: "",
      kind: "actions",
      cell: (job) => job.kind && scheduleButtons(session, { database, job: job.name }, job.is_paused),
    },
  ];
  return table(columns, jobs, { key: (job) => job.name });
}
