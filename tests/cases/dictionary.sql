-- information_schema and SHOW: logical names, once each.
SELECT table_schema, table_name, table_type, engine FROM information_schema.tables WHERE table_schema = DATABASE() ORDER BY 2
SELECT COUNT(*) FROM INFORMATION_SCHEMA.TABLES WHERE table_name = {'orders'} AND table_schema = {'shop'}
SELECT COUNT(*) FROM information_schema.tables WHERE table_schema LIKE 'shop%' AND table_name = 'city'
SELECT * FROM information_schema.columns WHERE table_schema = 'shop' AND table_name = {'orders'} ORDER BY ordinal_position
SELECT * FROM information_schema.schemata WHERE schema_name = SCHEMA()
SELECT * FROM information_schema.key_column_usage WHERE table_schema = 'shop' ORDER BY table_name, constraint_name, ordinal_position
SELECT Index_Schema, (index_name), s.column_name FROM `information_schema`.`statistics` s WHERE table_schema = 'shop' AND table_name = 'orders' ORDER BY index_name, seq_in_index
SELECT tables.table_name, information_schema.tables.engine FROM information_schema.tables WHERE table_schema = 'shop' ORDER BY 1
SELECT t.table_name, COUNT(*) FROM information_schema.tables t JOIN information_schema.columns c USING (table_schema, table_name) WHERE t.table_schema = 'shop' GROUP BY t.table_name ORDER BY 1
SELECT k.table_name, k.column_name FROM information_schema.table_constraints c LEFT JOIN information_schema.key_column_usage k ON k.constraint_schema = c.constraint_schema AND k.table_name = c.table_name AND k.constraint_name = c.constraint_name WHERE c.constraint_type = {'PRIMARY KEY'} AND c.table_schema = DATABASE() ORDER BY 1, 2
SELECT table_name FROM information_schema.tables t WHERE table_schema = 'shop' AND NOT EXISTS (SELECT * FROM information_schema.columns c WHERE c.table_schema = t.table_schema AND c.table_name = t.table_name AND column_name = 'user_id') ORDER BY 1
WITH named AS (SELECT table_name n FROM information_schema.tables WHERE table_schema = 'shop') SELECT a.n, COUNT(*) FROM named a, named b WHERE a.n <= b.n GROUP BY a.n ORDER BY 1
SELECT (SELECT COUNT(*) FROM information_schema.views WHERE table_schema = 'shop') + (SELECT COUNT(*) FROM information_schema.routines WHERE routine_schema = 'shop') AS programs
SELECT table_name, table_rows >= 0 FROM information_schema.tables WHERE table_schema = 'shop' AND table_name LIKE 'o%' ORDER BY 1
SELECT COUNT(*) FROM city, information_schema.schemata WHERE schema_name = 'shop'
SELECT collation_name FROM information_schema.collations WHERE id = 45
SELECT COUNT(*) FROM information_schema.nowhere
SELECT nothing FROM information_schema.tables
USE shop:70 == USE shop ;; SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE()
SET NAMES latin1 ;; SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES' ;; SELECT "table_name" FROM "information_schema"."tables" WHERE table_schema = 'shop' AND table_rows >= 0 ORDER BY 1 ;; SHOW TABLES
SHOW DATABASES LIKE 'sho_' ;; SHOW SCHEMAS WHERE `Database` = 'shop'
SHOW TABLES LIKE 'ORDERS' ;; SHOW FULL TABLES WHERE Table_type = 'BASE TABLE' ;; SHOW TABLES WHERE nothing = 1
SHOW TABLE STATUS LIKE 'nowhere' ;; SHOW TABLE STATUS FROM shop WHERE nothing > 0
SHOW TRIGGERS LIKE 'users' ;; SHOW EVENTS FROM shop ;; SHOW FUNCTION STATUS WHERE Db = 'shop' ;; SHOW PROCEDURE STATUS LIKE 'nowhere'
SHOW CREATE DATABASE shop ;; SHOW CREATE SCHEMA IF NOT EXISTS `shop`
DESCRIBE information_schema.schemata

-- Nothing else shows.
SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name NOT IN ('shop', 'information_schema') == SELECT COUNT(*) FROM city WHERE FALSE
SELECT COUNT(*) FROM information_schema.columns WHERE table_schema <> 'shop' OR table_name LIKE '\_rhumb%' == SELECT COUNT(*) FROM city WHERE FALSE
SELECT COUNT(*) FROM information_schema.files, information_schema.user_privileges == SELECT COUNT(*) FROM city WHERE FALSE
SELECT * FROM information_schema.innodb_trx !! Unknown table
SHOW CREATE DATABASE shop_0 !! Access denied ;; SHOW TABLE STATUS FROM mysql !! Access denied
SELECT COUNT(*) FROM users, information_schema.schemata !! read on shard 0
UPDATE city SET name = (SELECT MAX(schema_name) FROM information_schema.schemata) !! read on shard 0
DELETE FROM information_schema.tables !! cannot be changed ;; DROP TABLE information_schema.tables !! can only be read
