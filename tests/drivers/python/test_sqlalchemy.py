import unittest

import sqlalchemy as sql
from sqlalchemy import orm

import target


class Base(orm.DeclarativeBase):
    pass


class Customer(Base):
    __tablename__ = "customers"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    name: orm.Mapped[str] = orm.mapped_column(sql.String(40), index=True, comment="As on the bill")
    orders: orm.Mapped[list["Order"]] = orm.relationship(cascade="all, delete-orphan")


class Order(Base):
    __tablename__ = "orders"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    customer_id: orm.Mapped[int] = orm.mapped_column(sql.ForeignKey("customers.id"))
    amount: orm.Mapped[int]


class SQLAlchemy(unittest.TestCase):
    def setUp(self):
        self.engine = sql.create_engine(
            f"mysql+pymysql://{target.NAME}:{target.NAME}@127.0.0.1:{target.PORT}/{target.NAME}", pool_pre_ping=True
        )
        self.addCleanup(self.engine.dispose)
        target.run("DROP TABLE IF EXISTS samples")
        Base.metadata.drop_all(self.engine)
        Base.metadata.create_all(self.engine)

    def test_reflection(self):
        reflected = sql.MetaData()
        reflected.reflect(self.engine)
        for name, table in Base.metadata.tables.items():
            self.assertEqual(reflected.tables[name].columns.keys(), table.columns.keys())
        self.assertEqual(reflected.tables["customers"].c.name.comment, "As on the bill")
        inspector = sql.inspect(self.engine)
        [key] = inspector.get_foreign_keys("orders")
        self.assertEqual(
            (key["name"], key["referred_schema"], key["referred_table"]), ("orders_ibfk_1", None, "customers")
        )
        self.assertEqual([index["name"] for index in inspector.get_indexes("customers")], ["ix_customers_name"])
        self.assertIn(target.NAME, inspector.get_schema_names())
        self.assertFalse(inspector.has_table("nowhere"))

    def test_unit_of_work(self):
        with orm.Session(self.engine) as session:
            session.add_all(Customer(name=f"c{n}", orders=[Order(amount=n), Order(amount=n + 10)]) for n in range(10))
            session.commit()
            page = sql.select(Customer).options(orm.joinedload(Customer.orders)).order_by(Customer.name)
            found = session.scalars(page.offset(3).limit(2)).unique().all()
            self.assertEqual([sorted(order.amount for order in each.orders) for each in found], [[3, 13], [4, 14]])
            self.assertEqual(session.query(Customer).join(Order).filter(Order.amount > 14).count(), 5)

            found[0].name = "renamed"
            session.delete(found[1])
            savepoint = session.begin_nested()
            session.execute(sql.update(Order).values(amount=0))
            savepoint.rollback()
            session.commit()
            self.assertEqual(session.scalar(sql.select(sql.func.sum(Order.amount))), sum(range(20)) - 18)
            self.assertEqual(session.scalar(sql.select(sql.func.max(Customer.name))), "renamed")

    def test_every_type_of_a_reflected_table(self):
        target.run(target.statements("schema.sql")[-1])
        with self.assertWarnsRegex(sql.exc.SAWarning, "geometry"):
            samples = sql.Table("samples", sql.MetaData(), autoload_with=self.engine)
        # MariaDB's JSON is a name for LONGTEXT, and a reflected DOUBLE would be read as a rounded Decimal.
        samples.c.a_json.type = sql.JSON(none_as_null=True)
        samples.c.a_double.type = sql.Double()
        full = dict(zip(samples.c.keys()[1:], target.SAMPLE, strict=True))
        full |= {"a_bit": 258, "a_time": target.MOMENT.time(), "a_set": {"a", "c"}, "a_json": {"a": [1, 2]}}
        empty = dict.fromkeys(full)
        with self.engine.begin() as connection:
            connection.execute(samples.insert(), [{"id": key, **(full if key < 5 else empty)} for key in range(1, 6)])
            for read in target.statements("sample_reads.sql"):
                rows = connection.execute(sql.text(read).columns(*samples.c))
                self.assertEqual([row[1:] for row in rows], [tuple(full.values()), target.EMPTY], read)
