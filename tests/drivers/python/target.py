"""The database under test."""

import os
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pymysql

NAME = os.environ["RHUMB_DATABASE"]
PORT = int(os.environ["RHUMB_PORT"])

MOMENT = datetime(2024, 2, 29, 13, 14, 15, 123456)
SAMPLE = (
    *(-128, 1, -32768, -8388608, -(2**31), -(2**63), 2**64 - 1),
    *(Decimal("12345678901234567890.0123456789"), 1.5, 0.1 + 0.2, b"\x01\x02"),
    *(MOMENT.date(), timedelta(hours=100, microseconds=5), MOMENT, MOMENT, 2024),
    *("ab", "it's \\ 订单 😀", "x" * 70_000, b"\x00\xff'\\", b"\x80\x00", bytes(range(256)) * 300),
    *("large", "a,c", '{"a": [1, 2]}'),
    bytes.fromhex("000000000101000000000000000000f03f0000000000000040"),
)
EMPTY = (None,) * len(SAMPLE)


def connect(**options):
    return pymysql.connect(host="127.0.0.1", port=PORT, user=NAME, password=NAME, database=NAME, **options)


def statements(file):
    return (Path(__file__).parent.parent / file).read_text().split(";\n")[:-1]


def run(*sql):
    with connect() as connection, connection.cursor() as cursor:
        for statement in sql:
            cursor.execute(statement)
