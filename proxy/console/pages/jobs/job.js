// One job, or one of its triggers: the schedule, the history and the triggers.

import { CHANGED, get } from "../../api.js";
import { h, patch } from "../../dom.js";
import { count, duration, moment } from "../../format.js";
import { badge, card, facts, heading } from "../../parts/controls.js";
import { empty } from "../../parts/notices.js";
import { table } from "../../parts/table.js";
import { retryButton, scheduleButtons } from "./actions.js";
import { causeOf, link, parametersOf, scheduleOf, stateBadge, trail } from "./labels.js";

/** Remembers where each page of a list began. @param {[string, string]} words For going back, and on. */
function pager([back, on]) {
  /** @type {string[]} */
  let cursors = [];
  /** @param {string[]} next */
  const turn = (next) => {
    cursors = next;
    dispatchEvent(new Event(CHANGED));
  };
  return {
    turn,
    /** @returns {Record<string, string>} */
    query: () => (cursors.length > 0 ? { cursor: cursors[cursors.length - 1] } : {}),
    /** @param {string | undefined | false} last Of this page, if more follow. */
    buttons: (last) =>
      (cursors.length > 0 || !!last) && [
        h(
          "button",
          { class: "small", disabled: cursors.length === 0, onclick: () => turn(cursors.slice(0, -1)) },
          back,
        ),
        h("button", { class: "small", disabled: !last, onclick: () => last && turn([...cursors, last]) }, on),
      ],
  };
}

/** @param {Session} session @param {Subject & { job: string }} subject @returns {Page} */
export function jobPage(session, subject) {
  const { database, job: name, trigger } = subject;
  const [runPages, triggerPages] = [pager(["Newer", "Older"]), pager(["Previous", "Next"])];
  const [top, triggerTools, triggerList] = [h("div", { class: "stack" }), h("div", { class: "row" }), h("div")];
  const jump = h("input", { type: "search", placeholder: "Go to a name", "aria-label": "Go to a trigger's name" });
  jump.oninput = () => triggerPages.turn(jump.value.trim() ? [justBefore(jump.value.trim())] : []);
  const triggersCard = card("Triggers", [jump, triggerTools], triggerList);
  triggersCard.hidden = true;
  return {
    root: h("div", { class: "stack" }, top, triggersCard),
    async load() {
      /** @type {[Job[], Paged<Run>, Paged<Trigger>]} */
      const [jobs, runs, triggers] = await Promise.all([
        get("jobs", { database }),
        get("jobs/history", { ...subject, ...runPages.query() }),
        get("jobs/triggers", { ...subject, ...(trigger ? { cursor: justBefore(trigger) } : triggerPages.query()) }),
      ]);
      const job = jobs.find((job) => job.name === name);
      const own = triggers.rows.find((row) => row.name === trigger);
      const steered = trigger ? own : job?.kind && job;
      const none = empty(
        "No runs",
        job ? "The history begins with the first run." : `No scheduler has had a job called ${name}.`,
      );
      patch(
        top,
        h(
          "div",
          {},
          trail(subject),
          heading(
            trigger ?? name,
            h("div", { class: "row" }, steered && scheduleButtons(session, subject, steered.is_paused)),
          ),
        ),
        h("div", { class: "card", hidden: !job }, own ? triggerFacts(own) : job && jobFacts(database, job)),
        card(
          "History",
          runPages.buttons(runs.has_more && runs.rows.at(-1)?.id),
          runs.rows.length > 0 ? history(session, database, runs.rows) : none,
        ),
      );
      triggersCard.hidden = trigger !== undefined || !job?.triggers;
      patch(triggerTools, triggerPages.buttons(triggers.has_more && triggers.rows.at(-1)?.name));
      patch(
        triggerList,
        triggers.rows.length > 0
          ? triggerTable(session, subject, triggers.rows)
          : empty("No trigger from there on", "They are in the order of their names, capitals first."),
      );
    },
  };
}

/** A cursor after which `name` is the first. @param {string} name */
function justBefore(name) {
  const letters = [...name];
  const last = letters.pop()?.codePointAt(0) ?? 1;
  return letters.join("") + String.fromCodePoint(Math.max(0, last - 1), 0x10ffff);
}

/** @param {Job | Trigger} timed */
function nextOf({ is_paused, next_at }) {
  return is_paused ? badge("warn", "paused") : moment(next_at);
}

/** @param {string} database @param {Job} job */
function jobFacts(database, job) {
  return facts([
    ["When", scheduleOf(database, job)],
    ["Next", nextOf(job)],
    ["Kind", job.kind ?? "unknown"],
    ["Domain", job.domain || "none"],
    ["Schedulers", job.schedulers.join(", ") || "none"],
    ["Parameters", Object.keys(job.parameters).length > 0 ? parametersOf(job.parameters) : "none"],
  ]);
}

/** @param {Trigger} trigger */
function triggerFacts(trigger) {
  return facts([
    ["Schedule", h("code", {}, trigger.schedule)],
    ["Zone", trigger.timezone],
    ["Next", nextOf(trigger)],
    ["Parameters", parametersOf(trigger.parameters)],
  ]);
}

/** @param {Session} session @param {string} database @param {Run[]} runs */
function history(session, database, runs) {
  /** @type {import("../../parts/table.js").Column<Run>[]} */
  const columns = [
    { title: "Run", cell: ({ job, id: run }) => link({ database, job, run }, h("code", {}, run)) },
    { title: "State", cell: stateBadge },
    { title: "Started", cell: (run) => moment(run.started_at) },
    { title: "By", cell: causeOf },
    { title: "Took", kind: "number", cell: (run) => duration(run.ms) },
    { title: "Rows", kind: "number", cell: (run) => count(run.rows) },
    { title: "Error", kind: "wide", cell: (run) => run.error?.split("\n")[0].slice(0, 200) },
    { title: "", kind: "actions", cell: (run) => retryButton(session, database, run) },
  ];
  return table(columns, runs, { key: (run) => run.id });
}

/** @param {Session} session @param {Subject} subject @param {Trigger[]} triggers */
function triggerTable(session, subject, triggers) {
  /** @type {import("../../parts/table.js").Column<Trigger>[]} */
  const columns = [
    { title: "Name", cell: ({ name }) => link({ ...subject, trigger: name }, name) },
    { title: "Schedule", cell: (row) => h("code", {}, row.schedule) },
    { title: "Zone", cell: (row) => row.timezone },
    { title: "Next", cell: nextOf },
    { title: "Parameters", kind: "wide", cell: (row) => parametersOf(row.parameters) },
    {
      title: "",
      kind: "actions",
      cell: (row) => scheduleButtons(session, { ...subject, trigger: row.name }, row.is_paused),
    },
  ];
  return table(columns, triggers, { key: (row) => row.name });
}
