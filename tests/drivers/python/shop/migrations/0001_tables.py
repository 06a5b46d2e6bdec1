from django.db import migrations, models


def key():
    return ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"))


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel(
            "Customer", [key(), ("name", models.CharField(max_length=40))], {"db_table": "customers"}
        ),
        migrations.CreateModel(
            "Order",
            [
                key(),
                ("customer", models.ForeignKey("shop.customer", on_delete=models.CASCADE)),
                ("total", models.IntegerField()),
            ],
            {"db_table": "orders"},
        ),
    ]
