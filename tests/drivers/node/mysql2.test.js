import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, describe, test } from "node:test";
import mysql from "mysql2/promise";

const name = process.env.RHUMB_DATABASE;
const target = { host: "127.0.0.1", port: Number(process.env.RHUMB_PORT), user: name, password: name, database: name };
const read = (file) => readFileSync(new URL(`../${file}`, import.meta.url), "utf8");

const moment = "2024-02-29 13:14:15.123456";
const point = Buffer.from("000000000101000000000000000000f03f0000000000000040", "hex");
const sample = [
  [-128, 1, -32768, -8388608, -2147483648, "-9223372036854775808", "18446744073709551615"],
  ["12345678901234567890.0123456789", 1.5, 0.1 + 0.2, Buffer.from([1, 2])],
  ["2024-02-29", "100:00:00.000005", moment, moment, 2024],
  ["ab", "it's \\ 订单 😀", "x".repeat(70_000), Buffer.from("00ff275c", "hex"), Buffer.from([128, 0])],
  [Buffer.alloc(76_800, Buffer.from([0, 39, 255])), "large", "a,c", '{"a": [1, 2]}', point],
].flat();

const secure = { compress: true, ssl: { ca: readFileSync(process.env.RHUMB_AUTHORITY) } };
for (const [send, transport] of [["query", {}], ["execute", {}], ["execute", secure]]) {
  describe(`mysql2 ${send} ${Object.keys(transport)}`, () => {
    const options = { multipleStatements: true, dateStrings: true, jsonStrings: true, supportBigNumbers: true };
    const pool = mysql.createPool({ ...target, ...options, ...transport });
    const run = async (sql, values = [], on = pool) => (await on[send]({ sql, rowsAsArray: true }, values))[0];
    before(() => pool.query(read("schema.sql")));
    after(() => pool.end());

    test("CRUD with a generated key", async () => {
      const { insertId } = await run("INSERT INTO customers (name) VALUES (?)", ["Ann"]);
      const update = await run("UPDATE customers SET name = ? WHERE id = ?", ["Anne", insertId]);
      assert.equal(update.changedRows, 1);
      assert.deepEqual(await run("SELECT id, name FROM customers WHERE name = ?", ["Anne"]), [[insertId, "Anne"]]);
      assert.equal((await run("DELETE FROM customers WHERE id = ?", [insertId])).affectedRows, 1);
    });

    test("a batch, transactions and paging", async () => {
      const [{ insertId }] = await pool.query("INSERT INTO customers (name) VALUES ?", [Array(10).fill(["batch"])]);
      const orders = Array.from({ length: 10 }, (_, amount) => [insertId + amount, amount]);
      const connection = await pool.getConnection();
      await connection.beginTransaction();
      for (const order of orders) {
        await run("INSERT INTO orders (customer_id, amount) VALUES (?, ?)", order, connection);
      }
      await connection.commit();
      await connection.beginTransaction();
      assert.equal((await run("DELETE FROM orders", [], connection)).affectedRows, 10);
      await connection.rollback();
      connection.release();

      // MySQL takes no double for a LIMIT, and that is how the driver binds a number.
      const window = send === "execute" ? ["4", "3"] : [4, 3];
      const page = await run("SELECT customer_id, amount FROM orders ORDER BY amount LIMIT ? OFFSET ?", window);
      assert.deepEqual(page, orders.slice(3, 7));
      assert.deepEqual(await run("SELECT COUNT(*) FROM orders"), [[10]]);
      await assert.rejects(run("DELETE FROM customers"), { code: "ER_ROW_IS_REFERENCED_2" });
    });

    test("every type", async () => {
      const empty = sample.map(() => null);
      for (const id of [1, 2, 3, 4, 5]) {
        await run(`INSERT INTO samples VALUES (?${", ?".repeat(sample.length)})`, [id, ...(id < 5 ? sample : empty)]);
      }
      for (const sql of read("sample_reads.sql").trim().split("\n")) {
        const rows = (await run(sql)).map((row) => row.slice(1));
        assert.deepEqual(rows, [sample.with(-1, { x: 1, y: 2 }), empty], sql);
      }
    });
  });
}
