ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers (id);
INSERT INTO orders (customer_id, amount) SELECT id, 5 FROM customers;

-- The usual way to add a column only if it is missing.
SET @is_missing = (SELECT COUNT(*) = 0 FROM information_schema.columns
  WHERE table_schema = DATABASE() AND table_name = 'orders' AND column_name = 'note');
SET @change = IF(@is_missing, 'ALTER TABLE orders ADD note VARCHAR(20) DEFAULT ''none''', 'DO 0');
PREPARE step FROM @change;
EXECUTE step;
DEALLOCATE PREPARE step;
