// The Overview's shards. Their colour is their figure over the mean, so an even spread looks calm at any load.

import { explanation, get } from "../api.js";
import { h, patch } from "../dom.js";
import { bytes, count, counted, sum } from "../format.js";
import { cells, legend } from "../parts/cells.js";
import { card, facts, picker, segments } from "../parts/controls.js";
import { notice } from "../parts/notices.js";

const MEASURES = /** @type {const} */ (["Load", "Reads", "Writes", "Size"]);
/** The least multiple of the mean for each level above the first two, which are for none and for little. */
const LEVELS = [0.5, 1.5, 3, 6];
const USUAL = 2;
const HOT = 4;
const SIZES_FRESH_MS = 60_000;
const MOST_KEYS = 5;

/** @typedef {(typeof MEASURES)[number]} Measure */

/** @param {Database} database @param {Measure} measure @param {number} seconds @param {Sizes[string]} sizes */
export function heatOf({ shards }, measure, seconds, sizes = []) {
  const values = shards.map(({ reads_per_second: reads, writes_per_second: writes }, shard) => {
    return { Load: reads + writes, Reads: reads, Writes: writes, Size: sizes[shard]?.bytes ?? 0 }[measure];
  });
  const mean = sum(values) / values.length;
  return values.map((value, shard) => {
    const ratio = mean > 0 ? value / mean : 0;
    // Among few statements, chance alone makes some shard look hot.
    const isChance = measure !== "Size" && (value - mean) * seconds < 4 * Math.sqrt(mean * seconds) + 4;
    const level =
      value === 0 ? 0 : Math.min(1 + LEVELS.filter((least) => ratio >= least).length, isChance ? USUAL : Infinity);
    return { shard, value, ratio, level, isHot: level >= HOT };
  });
}

/** @param {Session} session */
export function heatMap(session) {
  const [tools, body] = [h("div"), h("div", { class: "heat" })];
  const databases = picker(
    "Database",
    session.databases.map(({ name }) => name),
  );
  /** @type {Overview} */
  let overview;
  /** @type {Measure} */
  let measure = "Load";
  /** Without one, the hottest is shown. @type {number | undefined} */
  let chosen;
  /** @type {{ askedAt: number, known?: Sizes, failure?: string }} */
  let sizes = { askedAt: 0 };

  async function fetchSizes() {
    const askedAt = (sizes.askedAt = Date.now());
    sizes = await get("sizes").then(
      (known) => ({ askedAt, known }),
      (error) => ({ askedAt, failure: explanation(error) }),
    );
    draw();
  }

  function draw() {
    const { status, hot_keys } = overview;
    const database = status.databases.find(({ name }) => name === databases.value) ?? status.databases[0];
    if (measure === "Size" && Date.now() - sizes.askedAt > SIZES_FRESH_MS) fetchSizes();
    const measured = sizes.known?.[database.name];
    const heats = heatOf(database, measure, status.window_seconds, measured);
    const hottest = heats.reduce((most, heat) => (heat.value > most.value ? heat : most));
    const { shard, ratio } = heats[chosen ?? -1] ?? hottest;

    /** @type {Map<string, import("../parts/cells.js").Cell[]>} */
    const groups = new Map(database.shards.map(({ group }) => [group, []]));
    for (const { shard, value, level } of heats) {
      const figure = measure === "Size" ? bytes(measured?.[shard]?.bytes) : `${count(value)} a second`;
      groups
        .get(database.shards[shard].group)
        ?.push({ shard, kind: `heat-${level}`, label: `Shard ${shard}: ${figure}` });
    }
    const map = cells(
      [...groups].map(([name, cells]) => [`Group ${name}`, cells]),
      shard,
      (shard) => {
        chosen = shard;
        draw();
      },
    );
    const scale = legend(
      ["none", "under half the mean", "about the mean", "1.5×", "3×", "6× or more"].map((text, level) => [
        `heat-${level}`,
        text,
      ]),
    );
    const { group, reads_per_second, writes_per_second } = database.shards[shard];
    const size = measured?.[shard];
    const keys = hot_keys.filter((key) => key.database === database.name && key.shard === shard).slice(0, MOST_KEYS);
    const details = h(
      "aside",
      { "aria-label": "The chosen shard" },
      h(
        "h3",
        {},
        `Shard ${shard}`,
        shard === hottest.shard &&
          hottest.value > 0 &&
          h("span", { class: "muted" }, measure === "Size" ? ", the largest" : ", the busiest"),
      ),
      facts([
        ["Group", group],
        [`${measure} over the mean`, `${count(ratio)}×`],
        ["Reads/s", count(reads_per_second)],
        ["Writes/s", count(writes_per_second)],
      ]),
      size &&
        facts([
          ["Size", bytes(size.bytes)],
          ["Rows, about", count(size.rows)],
        ]),
      h("h3", {}, "Hot keys"),
      keys.length === 0 && h("p", { class: "muted" }, "No key stands out on this shard."),
      keys.map((key) =>
        h(
          "p",
          { class: "key" },
          h("code", {}, `${key.column} = ${key.value}`),
          h("span", {}, `${count(key.per_second)}/s`),
        ),
      ),
    );
    patch(body, h("div", { class: "stack" }, map, scale, measure === "Size" && aboutSizes(measured)), details);
    patch(
      tools,
      segments("Colour shards by", MEASURES, measure, (next) => {
        [measure, chosen] = [next, undefined];
        draw();
      }),
    );
  }

  /** @param {Sizes[string] | undefined} measured */
  function aboutSizes(measured) {
    if (sizes.failure) return notice("bad", sizes.failure);
    if (!measured) return notice("plain", "Asking the servers…");
    const unknown = measured.filter((size) => size === null).length;
    return unknown > 0 && notice("warn", `No server answered for ${counted(unknown, "shard")}.`);
  }

  databases.onchange = () => {
    chosen = undefined;
    draw();
  };
  /** @param {Overview} latest */
  const show = (latest) => {
    overview = latest;
    draw();
  };
  return { root: card("Shards", [databases, tools], body), show };
}
