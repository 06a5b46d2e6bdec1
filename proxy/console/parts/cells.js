// One square a shard. The whole grid is one stop for Tab, and the arrow keys move within it.

import { h } from "../dom.js";

/** @typedef {{ shard: number, kind: string, label: string, style?: string }} Cell */

/**
 * @param {[string, Cell[]][]} blocks Each with its title, which may be empty.
 * @param {number} chosen
 * @param {(shard: number) => void} choose
 */
export function cells(blocks, chosen, choose) {
  const all = blocks.flatMap(([, cells]) => cells);
  const isDense = all.length > 256;
  /** @param {Cell} cell */
  const square = ({ shard, kind, label, style }) =>
    h(
      "div",
      {
        class: `cell ${kind}`,
        style,
        role: "option",
        title: label,
        "aria-label": label,
        "aria-selected": shard === chosen,
        tabindex: shard === chosen ? 0 : -1,
        "data-shard": shard,
      },
      !isDense && shard,
    );
  /** @param {[string, Cell[]]} block */
  const block = ([title, cells]) =>
    h(
      "div",
      { role: "group", "aria-label": title || null },
      title !== "" && h("h3", { "aria-hidden": true }, title),
      h("div", { class: "squares" }, cells.map(square)),
    );

  /** @param {EventTarget | null | undefined} target */
  const go = (target) => {
    if (!(target instanceof HTMLElement) || !target.dataset.shard) return;
    target.focus();
    choose(Number(target.dataset.shard));
  };
  /** @param {KeyboardEvent & { currentTarget: HTMLElement, target: HTMLElement }} event */
  const onkeydown = (event) => {
    const squares = [...event.currentTarget.querySelectorAll(".cell")];
    const columns = getComputedStyle(event.target.parentElement ?? event.target).gridTemplateColumns.split(" ").length;
    const step = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -columns,
      ArrowDown: columns,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    go(squares[Math.min(squares.length - 1, Math.max(0, squares.indexOf(event.target) + step))]);
  };
  const attributes = { class: isDense ? "cells dense" : "cells", role: "listbox", "aria-label": "Shards", onkeydown };
  return h("div", { ...attributes, onclick: (event) => go(event.target) }, blocks.map(block));
}

/** @param {[string, string][]} entries A cell's kind, and what it means. */
export function legend(entries) {
  return h(
    "div",
    { class: "legend" },
    entries.map(([kind, text]) => h("span", {}, h("i", { class: `cell ${kind}` }), text)),
  );
}
