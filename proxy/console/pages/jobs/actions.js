// The buttons that steer jobs, triggers and runs.

import { post } from "../../api.js";
import { actionButton } from "../../parts/notices.js";
import { address } from "./labels.js";

/** @type {RunState[]} */
const MAY_BE_RETRIED = ["failed", "cancelled", "missed", "skipped"];

/** @param {string} action @param {Subject} subject */
function work(action, subject) {
  return () => post("jobs/act", { ...subject, action });
}

/** For a job, or for the trigger that `subject` names. @param {Session} session @param {Subject} subject @param {boolean} isPaused */
export function scheduleButtons(session, subject, isPaused) {
  const { database, job = "", trigger } = subject;
  const target = trigger ? `${job} for ${trigger}` : job;
  const start = async () => {
    const { run } = await work("trigger", subject)();
    location.hash = address({ database, job, run });
  };
  const question = `Start a run of ${target} now? Its successors will follow it.`;
  return [
    actionButton(session, { verb: "Trigger", target, question, success: `A run of ${target} is queued.`, work: start }),
    isPaused
      ? actionButton(session, {
          verb: "Resume",
          target,
          success: `${target} fires again.`,
          work: work("resume", subject),
        })
      : actionButton(session, {
          verb: "Pause",
          target,
          success: `${target} is paused. Open runs go on.`,
          work: work("pause", subject),
        }),
  ];
}

/** @param {Session} session @param {string} database @param {Run} run */
export function retryButton(session, database, { job, id: run, state }) {
  const question = `Go on with run ${run} of ${job}? What it has done stays done.`;
  const retry = {
    verb: "Retry",
    target: `run ${run}`,
    question,
    success: "The run is queued again.",
    work: work("retry", { database, job, run }),
  };
  return MAY_BE_RETRIED.includes(state) && actionButton(session, retry);
}

/** @param {Session} session @param {string} database @param {Run} run */
export function runButtons(session, database, run) {
  const [subject, { state }] = [{ database, job: run.job, run: run.id }, run];
  const question = "Give this run up? What it has done stays done.";
  return [
    retryButton(session, database, run),
    state === "running" &&
      actionButton(session, { verb: "Pause run", success: "Its workers will wait.", work: work("pause_run", subject) }),
    state === "paused" &&
      actionButton(session, { verb: "Resume run", success: "The run goes on.", work: work("resume_run", subject) }),
    ["queued", "running", "paused"].includes(state) &&
      actionButton(session, {
        verb: "Cancel run",
        question,
        success: "The run is cancelled.",
        work: work("cancel_run", subject),
      }),
  ];
}
