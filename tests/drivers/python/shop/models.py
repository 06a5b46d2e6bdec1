from django.db import models


class Customer(models.Model):
    name = models.CharField(max_length=80, db_index=True)
    profile = models.JSONField(default=dict)
    joined = models.DateTimeField(auto_now_add=True, null=True)

    class Meta:
        db_table = "customers"


class Order(models.Model):
    customer = models.ForeignKey(Customer, on_delete=models.CASCADE)
    amount = models.PositiveIntegerField()

    class Meta:
        db_table = "orders"
        constraints = [models.UniqueConstraint(fields=["customer", "amount"], name="one_of_each")]
