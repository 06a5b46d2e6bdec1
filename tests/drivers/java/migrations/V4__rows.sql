INSERT INTO customers (name) VALUES ('e');
INSERT INTO orders (customer_id, amount) VALUES (LAST_INSERT_ID(), 7);
SELECT COUNT(*) INTO @orders FROM orders;
UPDATE orders o JOIN (SELECT id FROM customers ORDER BY name LIMIT 1, 2) page ON page.id = o.customer_id
SET o.amount = o.amount + @orders;
DELETE FROM orders WHERE amount = 5;
${last_step};
