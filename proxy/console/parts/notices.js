// What the console tells and asks: notices, empty states, and actions with their question and their outcome.

import { CHANGED, explanation } from "../api.js";
import { h } from "../dom.js";

const TOAST_MS = 6000;

/** @param {Tone} tone @param {Child[]} children */
export function notice(tone, ...children) {
  return h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, h("span", {}, children));
}

/** @param {string} title @param {Child[]} advice */
export function empty(title, ...advice) {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));
}

/** @param {Tone} tone @param {string} text */
function toast(tone, text) {
  const shown = h("div", { class: "toast" }, notice(tone, text));
  document.querySelector(".toast")?.remove();
  document.body.append(shown);
  setTimeout(() => shown.remove(), TOAST_MS * (tone === "bad" ? 3 : 1));
}

/** Tells how it went. @param {() => Promise<unknown>} work @param {string} [success] */
export async function attempt(work, success) {
  try {
    await work();
    if (success) toast("good", success);
  } catch (error) {
    toast("bad", explanation(error));
  }
  dispatchEvent(new Event(CHANGED));
}

/** @param {string} verb @param {string} question @returns {Promise<boolean>} */
function confirmed(verb, question) {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": verb },
    h("p", {}, question),
    h(
      "div",
      { class: "row end" },
      h("button", { onclick: () => dialog.close() }, "Cancel"),
      h("button", { class: "primary", onclick: () => dialog.close("yes") }, verb),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

/**
 * A button, for those who may act.
 * @param {Session} session
 * @param {{ verb: string, target?: string, question?: string, success: string, work: () => Promise<unknown> }} action
 */
export function actionButton(session, { verb, target, question, success, work }) {
  const act = async () => (!question || (await confirmed(verb, question))) && attempt(work, success);
  return (
    session.may_act && h("button", { class: "small", onclick: act, "aria-label": target && `${verb} ${target}` }, verb)
  );
}

/**
 * Handles a form's submission by showing what `answer` makes of it in `output`.
 * @param {HTMLElement} output
 * @param {() => Promise<Child>} answer
 */
export function answering(output, answer) {
  let latest = 0;
  /** @param {Event} event */
  return async (event) => {
    event.preventDefault();
    const turn = ++latest;
    output.setAttribute("aria-busy", "true");
    const shown = await answer().catch((error) => notice("bad", explanation(error)));
    if (turn !== latest) return;
    output.replaceChildren(h("div", { class: "stack" }, shown));
    output.setAttribute("aria-busy", "false");
  };
}
