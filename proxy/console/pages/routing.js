// The Statements page's two boxes: where a statement would go, and where a key lives.

import { post } from "../api.js";
import { h } from "../dom.js";
import { badge, card, codeBox, facts, picker } from "../parts/controls.js";
import { answering } from "../parts/notices.js";

/** @param {Step} step */
function stepItem({ step, shards, runs_on, sql }) {
  const where = { "": "", any: "any shard, " }[shards] ?? `${/^\d+$/.test(shards) ? "shard" : "shards"} ${shards}, `;
  const server = runs_on === "replica" ? "on a replica if one is fresh" : `on the ${runs_on}`;
  return h("li", {}, h("p", {}, badge("info", step), ` ${where}${server}`), sql !== "" && h("pre", {}, sql));
}

/** @param {Session} session */
export function explainBox({ databases }) {
  const database = picker(
    "Database",
    databases.map(({ name }) => name),
  );
  const sql = codeBox("Statement", `SELECT * FROM ${databases[0].tables[0] ?? "orders"} LIMIT 10`, 2);
  const output = h("div", { "aria-live": "polite" });
  const onsubmit = answering(output, async () => {
    /** @type {Step[]} */
    const steps = await post("explain", { database: database.value, sql: sql.value });
    return h("ol", { class: "steps" }, steps.map(stepItem));
  });
  const form = h("form", { class: "row top", onsubmit }, sql, h("button", { class: "primary" }, "Explain"));
  return {
    root: card(
      "Explain a statement",
      [h("span", { class: "muted" }, "Nothing is run."), database],
      h("div", { class: "stack" }, form, output),
    ),
    /** Selects the first gap, for the user to fill. @param {string} name @param {string} text */
    offer(name, text) {
      if (name) database.value = name;
      sql.value = text.replaceAll(", ...", "");
      sql.focus();
      const gap = sql.value.indexOf("?");
      if (gap < 0) form.requestSubmit();
      else sql.setSelectionRange(gap, gap + 1);
    },
  };
}

/** @param {Session} session */
export function locateBox({ databases }) {
  const tables = databases.flatMap(({ name, tables }) => tables.map((table) => `${name}.${table}`));
  if (tables.length === 0)
    return card("Locate a key", null, h("p", { class: "muted" }, "The rules shard no table by a key."));
  const table = picker("Table", tables);
  table.hidden = false;
  const key = h("input", { "aria-label": "Key", placeholder: "Key", required: true, autocomplete: "off", size: 8 });
  const output = h("div", { "aria-live": "polite" });
  const onsubmit = answering(output, async () => {
    /** @type {KeyLocation} */
    const found = await post("locate", { table: table.value, key: key.value });
    return facts([
      ["Shard", [found.shard, found.name && ` (${found.name})`, found.is_overridden && ", by an override"]],
      ["Group", found.group],
      ["Table", h("code", {}, `${found.schema}.${found.physical_table}`)],
      ["Primary", h("code", {}, found.primary)],
    ]);
  });
  return card(
    "Locate a key",
    null,
    h("div", { class: "stack" }, h("form", { class: "row", onsubmit }, table, key, h("button", {}, "Locate")), output),
  );
}
