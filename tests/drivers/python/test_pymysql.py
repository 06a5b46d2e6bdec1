import unittest

import pymysql

import target
from target import EMPTY, SAMPLE


class PyMySQL(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        target.run(*target.statements("schema.sql"))

    def setUp(self):
        self.connection = self.enterContext(target.connect())
        self.cursor = self.enterContext(self.connection.cursor())

    def rows(self, sql, *values):
        self.cursor.execute(sql, values)
        return list(self.cursor.fetchall())

    def test_crud_with_a_generated_key(self):
        self.cursor.execute("INSERT INTO customers (name) VALUES (%s)", ["Ann"])
        key = self.cursor.lastrowid
        self.assertEqual(self.cursor.execute("UPDATE customers SET name = %s WHERE id = %s", ["Anne", key]), 1)
        self.assertEqual(self.rows("SELECT id, name FROM customers WHERE name = 'Anne'"), [(key, "Anne")])
        self.assertEqual(self.cursor.execute("DELETE FROM customers WHERE id = %s", [key]), 1)

    def test_batch_transaction_and_paging(self):
        self.assertEqual(self.cursor.executemany("INSERT INTO customers (name) VALUES (%s)", [["batch"]] * 10), 10)
        keys = range(self.cursor.lastrowid, self.cursor.lastrowid + 10)
        orders = [(key, amount) for amount, key in enumerate(keys)]
        self.cursor.executemany("INSERT INTO orders (customer_id, amount) VALUES (%s, %s)", orders)
        self.connection.commit()
        self.assertEqual(self.cursor.execute("DELETE FROM orders"), 10)
        self.connection.rollback()
        page = "SELECT SQL_CALC_FOUND_ROWS customer_id, amount FROM orders ORDER BY amount LIMIT %s, %s"
        self.assertEqual(self.rows(page, 3, 4), orders[3:7])
        self.assertEqual(self.rows("SELECT FOUND_ROWS()"), [(10,)])
        with self.assertRaises(pymysql.IntegrityError):
            self.cursor.execute("DELETE FROM customers WHERE name = 'batch'")

    def test_every_type(self):
        rows = [(key, *SAMPLE) for key in range(1, 5)] + [(5, *EMPTY)]
        self.cursor.executemany(f"INSERT INTO samples VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)
        for read in target.statements("sample_reads.sql"):
            self.assertEqual([row[1:] for row in self.rows(read)], [SAMPLE, EMPTY], read)
