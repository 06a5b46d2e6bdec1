from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_tables")]
    operations = [
        migrations.AlterField("customer", "name", models.CharField(max_length=80, db_index=True)),
        migrations.AddField("customer", "profile", models.JSONField(default=dict)),
        migrations.AddField("customer", "joined", models.DateTimeField(auto_now_add=True, null=True)),
        migrations.RenameField("order", "total", "amount"),
        migrations.AlterField("order", "amount", models.PositiveIntegerField()),
        migrations.AddConstraint("order", models.UniqueConstraint(fields=["customer", "amount"], name="one_of_each")),
    ]
