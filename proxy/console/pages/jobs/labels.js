// How jobs and runs are named and linked to.

import { h } from "../../dom.js";
import { duration } from "../../format.js";
import { badge } from "../../parts/controls.js";

/** @type {Record<RunState | ShardState, Tone>} */
export const TONES = {
  queued: "plain",
  waiting: "plain",
  running: "info",
  paused: "warn",
  succeeded: "good",
  failed: "bad",
  cancelled: "plain",
  missed: "warn",
  skipped: "plain",
};

/** @param {Subject} subject */
export function address(subject) {
  return `#jobs?${new URLSearchParams(subject)}`;
}

/** @param {Subject} subject @param {Child[]} text */
export function link(subject, ...text) {
  return h("a", { href: address(subject) }, text);
}

/** The way back up from a job, a trigger or a run. @param {Subject} subject */
export function trail({ database, job = "", trigger, run }) {
  const toJob = (trigger ?? run) !== undefined && [" / ", link({ database, job }, job)];
  return h("nav", { class: "trail", "aria-label": "Way back" }, link({ database }, "Jobs"), toJob, " /");
}

/** @param {Run} run */
export function stateBadge({ state, is_deserted }) {
  return is_deserted ? badge("warn", "no worker") : badge(TONES[state], state);
}

/** @param {Run} run */
export function causeOf({ cause }) {
  return cause ? { schedule: "its schedule", after: "its predecessors", hand: "hand" }[cause] : "a launcher";
}

/** @param {JobParameters} parameters */
export function parametersOf(parameters) {
  return h(
    "code",
    {},
    Object.entries(parameters)
      .map(([name, value]) => `${name}=${value}`)
      .join(", "),
  );
}

/** @param {string} database @param {Job} job @returns {Child} */
export function scheduleOf(database, { kind, schedule, timezone, after, triggers }) {
  /** @param {Job["after"][number]} predecessor @param {number} number */
  const named = ({ job, within_ms }, number) => [
    number > 0 && ", ",
    link({ database, job }, job),
    within_ms !== null && ` (within ${duration(within_ms)})`,
  ];
  const parts = [
    schedule !== null && h("div", {}, h("code", {}, schedule), h("span", { class: "muted" }, ` ${timezone}`)),
    after.length > 0 && h("div", {}, "after ", after.map(named)),
    triggers > 0 && h("div", {}, `${triggers.toLocaleString("en")} ${triggers === 1 ? "trigger" : "triggers"}`),
  ];
  return parts.some(Boolean) ? parts : h("span", { class: "muted" }, kind ? "by hand" : "by a launcher");
}
