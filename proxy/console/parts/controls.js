// Small pieces that every page uses.

import { h } from "../dom.js";

/** @param {string} title @param {Child} tools @param {Child[]} children */
export function card(title, tools, ...children) {
  const head = h("header", {}, h("h2", {}, title), h("div", { class: "row" }, tools));
  return h("section", { class: "card", "aria-label": title }, head, children);
}

/** @param {string} title @param {Child[]} beside */
export function heading(title, ...beside) {
  return h("div", { class: "heading" }, h("h1", {}, title), beside);
}

/** @param {Tone} tone @param {string} text */
export function badge(tone, text) {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {number} fraction @param {string} text */
export function meter(fraction, text) {
  const bar = h("i", { style: `width: ${Math.min(100, fraction * 100).toFixed(1)}%` });
  return h("span", { class: "meter" }, h("span", { class: "track" }, bar), h("span", {}, text));
}

/**
 * @template {string} Choice
 * @param {string} label
 * @param {readonly Choice[]} choices
 * @param {Choice} chosen
 * @param {(choice: Choice) => void} choose
 */
export function segments(label, choices, chosen, choose) {
  /** @param {Choice} choice */
  const button = (choice) =>
    h("button", { type: "button", "aria-pressed": choice === chosen, onclick: () => choose(choice) }, choice);
  return h("div", { class: "segments", role: "group", "aria-label": label }, choices.map(button));
}

/** It is hidden while there is nothing to choose. @param {string} label @param {string[]} names @param {string} [chosen] */
export function picker(label, names, chosen) {
  const options = names.map((name) => h("option", { value: name, selected: name === chosen }, name));
  return h("select", { "aria-label": label, hidden: names.length < 2 }, options);
}

/** @param {[string, Child][]} pairs */
export function facts(pairs) {
  return h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** A box for code, which Ctrl+Enter submits. @param {string} label @param {string} placeholder @param {number} rows */
export function codeBox(label, placeholder, rows) {
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) box.form?.requestSubmit();
  };
  const box = h("textarea", {
    "aria-label": label,
    placeholder,
    rows,
    required: true,
    spellcheck: "false",
    autocomplete: "off",
    onkeydown,
  });
  return box;
}
