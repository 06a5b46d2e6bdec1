import io
import unittest
import uuid
from datetime import UTC

import django
import pymysql
from django.conf import settings
from django.core.management import call_command
from django.core.paginator import Paginator
from django.db import IntegrityError, connection, models, transaction
from django.db.models import Count, F, Sum

import target

pymysql.install_as_MySQLdb()
LOGIN = dict.fromkeys(["NAME", "USER", "PASSWORD"], target.NAME)
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.mysql", "HOST": "127.0.0.1", "PORT": target.PORT, **LOGIN}},
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "shop"],
)
django.setup()

from shop.models import Customer, Order  # noqa: E402


def manage(*arguments):
    output = io.StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue()


# Every field that has a column type of its own, with a value.
MOMENT = target.MOMENT.replace(tzinfo=UTC)
FIELDS = [
    (models.BooleanField, {}, True),
    (models.SmallIntegerField, {}, -32768),
    (models.IntegerField, {}, -(2**31)),
    (models.BigIntegerField, {}, -(2**63)),
    (models.PositiveSmallIntegerField, {}, 2**16 - 1),
    (models.PositiveIntegerField, {}, 2**32 - 1),
    (models.PositiveBigIntegerField, {}, 2**64 - 1),
    (models.DecimalField, {"max_digits": 30, "decimal_places": 10}, target.SAMPLE[7]),
    (models.FloatField, {}, 0.1 + 0.2),
    (models.DateField, {}, MOMENT.date()),
    (models.TimeField, {}, MOMENT.time()),
    (models.DateTimeField, {}, MOMENT),
    (models.DurationField, {}, target.SAMPLE[12]),
    (models.CharField, {"max_length": 40}, target.SAMPLE[17]),
    (models.TextField, {}, "x" * 70_000),
    (models.BinaryField, {}, bytes(range(256)) * 300),
    (models.JSONField, {}, {"a": [1, 2]}),
    (models.UUIDField, {}, uuid.UUID("6ccd780c-baba-1026-9564-5b8c656024db")),
    (models.GenericIPAddressField, {}, "2001:db8::1"),
]


class Django(unittest.TestCase):
    def test_every_type(self):
        self.addCleanup(connection.close)
        fields = {kind.__name__: kind(null=True, **options) for kind, options, _ in FIELDS}
        meta = type("Meta", (), {"app_label": "unmigrated", "db_table": "samples"})
        sample = type("Sample", (models.Model,), {"__module__": __name__, "Meta": meta, **fields})
        target.run("DROP TABLE IF EXISTS samples")
        with connection.schema_editor() as editor:
            editor.create_model(sample)
        full = [value for _, _, value in FIELDS]
        sample.objects.bulk_create([sample(key, *full) for key in range(1, 5)] + [sample(5)])
        for read in target.statements("sample_reads.sql"):
            rows = [[getattr(row, name) for name in fields] for row in sample.objects.raw(read)]
            self.assertEqual(rows, [full, [None] * len(full)], read)

    def test_migrations_and_queries(self):
        self.addCleanup(connection.close)
        tables = ", ".join(connection.introspection.table_names() + ["nothing"])
        target.run("SET foreign_key_checks = 0", f"DROP TABLE IF EXISTS {tables}")
        manage("migrate")
        self.assertIn("No changes detected", manage("makemigrations", "--dry-run"))
        self.assertIn("customer = models.ForeignKey('Customers'", manage("inspectdb", "orders"))

        customers = [Customer.objects.create(name=f"c{n}", profile={"level": n}) for n in range(10)]
        Order.objects.bulk_create(Order(customer=each, amount=n) for each in customers for n in (1, 2))
        self.assertEqual(Customer.objects.get(profile__level=7).pk, customers[7].pk)
        for each in customers:
            each.name = each.name.upper()
        self.assertEqual(Customer.objects.bulk_update(customers, ["name"]), 10)

        pages = Paginator(Customer.objects.annotate(orders=Count("order")).order_by("name"), 4)
        self.assertEqual(
            (pages.count, [(each.name, each.orders) for each in pages.page(3)]), (10, [("C8", 2), ("C9", 2)])
        )

        with transaction.atomic():
            self.assertEqual(len(Order.objects.select_for_update().select_related("customer")), 20)
            self.assertEqual(Order.objects.filter(amount=2).update(amount=F("amount") + 1), 10)
            with self.assertRaises(IntegrityError), transaction.atomic():
                Order.objects.filter(customer__name="C1").delete()
                Order.objects.update(amount=5)
        self.assertEqual(customers[0].delete()[0], 3)
        self.assertEqual(Order.objects.aggregate(total=Sum("amount")), {"total": 36})

        # Going back finds indexes and constraints by introspection.
        manage("migrate", "shop", "0001")
        manage("migrate", "shop")
        self.assertEqual(Order.objects.count(), 18)
