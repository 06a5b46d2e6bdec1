// The Overview's groups, each with its primary and its replicas.

import { post } from "../api.js";
import { h } from "../dom.js";
import { count, duration, percent } from "../format.js";
import { badge, card, meter } from "../parts/controls.js";
import { actionButton } from "../parts/notices.js";
import { table } from "../parts/table.js";

/** @type {Record<Server["state"], Tone>} */
const TONES = { up: "good", down: "bad", "read-only": "bad", lagging: "warn", drained: "plain" };

/** @param {Session} session @param {Server} server */
function drainButton(session, { address: server, is_primary, is_drained }) {
  if (is_drained) {
    const work = () => post("order", { order: "restore", server });
    return actionButton(session, { verb: "Restore", target: server, success: `${server} takes reads again.`, work });
  }
  const question = `Send no more reads from this proxy to ${server}? The group's other servers will take them.`;
  const work = () => post("order", { order: "drain", server });
  return (
    !is_primary &&
    actionButton(session, { verb: "Drain", target: server, question, success: `${server} is drained.`, work })
  );
}

/** @param {Session} session @param {Group[]} groups */
export function groupsCard(session, groups) {
  const rows = groups.flatMap(({ name, servers }) =>
    servers
      .toSorted((a, b) => Number(b.is_primary) - Number(a.is_primary))
      .map((server) => ({ ...server, group: name })),
  );
  /** @type {import("../parts/table.js").Column<(typeof rows)[number]>[]} */
  const columns = [
    { title: "Group", cell: (row) => row.is_primary && h("b", {}, row.group) },
    {
      title: "Server",
      cell: (row) => [
        h("code", {}, row.address),
        h("span", { class: "muted" }, row.is_primary ? " primary" : " replica"),
      ],
    },
    { title: "State", cell: (row) => badge(TONES[row.state], row.state) },
    { title: "Lag", kind: "number", hint: "At most", cell: (row) => !row.is_primary && duration(row.lag_ms) },
    { title: "Reads/s", kind: "number", cell: (row) => count(row.reads_per_second) },
    { title: "Writes/s", kind: "number", cell: (row) => count(row.writes_per_second) },
    { title: "Share of reads", cell: (row) => meter(row.read_share, percent(row.read_share)) },
    {
      title: "Pool",
      hint: "Connections in use, of pool_size",
      cell: ({ pool }) => [
        meter(pool.active / pool.size, `${pool.active}/${pool.size}`),
        pool.waiting > 0 && badge("warn", `${pool.waiting} waiting`),
      ],
    },
    { title: "Idle", kind: "number", cell: (row) => count(row.pool.idle) },
    {
      title: "Shared lookups",
      kind: "number",
      hint: "Reads by primary key that went out on a connection together with others, since the start",
      cell: (row) => (row.lookups > 0 ? percent(row.shared_lookups / row.lookups) : count(null)),
    },
    { title: "", kind: "actions", cell: (row) => drainButton(session, row) },
  ];
  return card("Groups", null, table(columns, rows, { key: (row) => row.address }));
}
