-- One statement a line. Each must be refused, as text and as a prepared statement.

-- Tables
SELECT * FROM {table}
SELECT * FROM settings, {table}
SELECT * FROM notes LEFT JOIN ({table}) ON TRUE
SELECT * FROM (SELECT * FROM {table}) t
SELECT * FROM { OJ settings LEFT JOIN {table} ON TRUE }
SELECT 1 UNION SELECT 1 FROM {table}
SELECT 1 /*!50000 FROM {table} */
SELECT 1; SELECT * FROM {table}
SELECT 1 FROM settings WHERE EXISTS (TABLE {table})
WITH t AS (SELECT * FROM {table}) SELECT 1
WITH gold AS (SELECT 1), user AS (SELECT 1) SELECT * FROM {table}
(TABLE {table})
/*rhumb:shard=0*/ SELECT * FROM {table}
/*!mycat:sql=SELECT 1 FROM settings*/ SELECT * FROM {table}
INSERT INTO {table} VALUES ()
INSERT INTO target SELECT 1, 1 FROM {table}
INSERT INTO target TABLE {table}
REPLACE {table} SET value = 1
UPDATE {table} SET value = 1
UPDATE target, {table} SET target.value = 1
DELETE FROM {table}
DELETE g FROM target, {table} g
DELETE FROM target USING target JOIN {table}
LOAD DATA LOCAL INFILE 'absent' INTO TABLE {table}
HANDLER {table} OPEN
LOCK TABLES {table} READ
FLUSH TABLES {table}
CHECKSUM TABLE {table}
CHECK TABLE target, {table}
ANALYZE TABLE {table}
ANALYZE SELECT * FROM {table}
REPAIR TABLE {table}
DESCRIBE {table}
EXPLAIN SELECT * FROM {table}
EXPLAIN ROUTE SELECT * FROM {table}
SHOW COLUMNS FROM {table}
SHOW INDEX IN {table}
SHOW CREATE TABLE {table}
SHOW CREATE VIEW {table}
CREATE TABLE copy LIKE {table}
CREATE TABLE copy (LIKE {table})
CREATE TABLE copy SELECT * FROM {table}
CREATE TABLE copy (id INT, FOREIGN KEY (id) REFERENCES {table} (id))
CREATE TABLE copy (id INT) UNION = ({table})
CREATE TEMPORARY TABLE copy LIKE {table}
CREATE TEMPORARY TABLE copy SELECT * FROM {table}
CREATE TEMPORARY TABLE {table} (id INT)
CREATE VIEW peep AS SELECT * FROM {table}
CREATE OR REPLACE VIEW {table} AS SELECT 1
CREATE INDEX i ON {table} (id)
CREATE TRIGGER g BEFORE INSERT ON target FOR EACH ROW DELETE FROM {table}
CREATE PROCEDURE p() SELECT * FROM {table}
CREATE EVENT e ON SCHEDULE AT NOW() DO DELETE FROM {table}
ALTER TABLE {table} ADD n INT
ALTER TABLE target RENAME TO {table}
ALTER TABLE target EXCHANGE PARTITION p WITH TABLE {table}
RENAME TABLE {table} TO copy
RENAME TABLE target TO copy, copy TO {table}
TRUNCATE {table}
DROP TABLE absent, {table}
DROP TEMPORARY TABLE {table}
DROP VIEW {table}
PREPARE s FROM 'SELECT * FROM {table}'; EXECUTE s
SET @q = 'SELECT * FROM {table}'; PREPARE s FROM @q; EXECUTE s
EXECUTE IMMEDIATE 'SELECT * FROM {table}'
SET STATEMENT max_sort_length = 99 FOR SELECT * FROM {table}
BEGIN NOT ATOMIC SELECT * FROM {table}; END
IF TRUE THEN SELECT * FROM {table}; END IF

-- Expressions
SELECT {value}
SELECT body FROM notes ORDER BY {value}
SELECT COUNT(*) FROM notes GROUP BY body HAVING {value}
SELECT ROW_NUMBER() OVER w FROM settings WINDOW w AS (ORDER BY {value})
SELECT * FROM JSON_TABLE({value}, '$' COLUMNS (a TEXT PATH '$')) j
SELECT {value} INTO @a
VALUES ({value})
DO {value}
SET @a = {value}
SET time_zone = {value}
CALL absent({value})
KILL {value}
INSERT INTO target VALUES (2, {value})
INSERT INTO notes VALUES (0, 'x') ON DUPLICATE KEY UPDATE body = {value}
INSERT INTO target SET value = {value}
INSERT INTO target VALUES (2, 2) RETURNING {value}
UPDATE target SET value = {value}
DELETE FROM target WHERE value <> {value}
DELETE FROM target RETURNING {value}
LOAD DATA LOCAL INFILE 'absent' INTO TABLE target SET value = {value}
SHOW TABLES WHERE {value}
SHOW VARIABLES WHERE {value}
SHOW COLUMNS FROM target WHERE {value}
SHOW DATABASES WHERE {value}
SHOW TABLE STATUS WHERE {value}
SELECT {value} FROM information_schema.tables
CREATE TABLE copy (a VARCHAR(200) DEFAULT ({value}))
CREATE TABLE copy AS VALUES ({value})
CREATE TEMPORARY TABLE copy (a VARCHAR(200) DEFAULT ({value}))
CREATE VIEW peep AS SELECT {value} AS a
ALTER TABLE target ALTER value SET DEFAULT ({value})

-- Schemas
USE vault
USE vault_0
USE shop_0
USE _rhumb
USE `mysql:0`
/*!mycat:schema=vault*/ SELECT * FROM gold
/*!mycat:sql=SELECT 1 FROM vault.gold*/ SELECT * FROM gold
SHOW TABLES FROM vault
SHOW TABLES IN vault_0
SHOW TABLE STATUS FROM vault_0
SHOW TRIGGERS FROM vault_0
SHOW COLUMNS FROM gold FROM vault_0
SHOW COLUMNS FROM shop.target FROM vault_0
SHOW SHARDS FROM vault.gold
SHOW CREATE DATABASE vault_0
SHOW CREATE FUNCTION vault_0.dig
SHOW CREATE PROCEDURE vault_0.haul
CALL vault_0.haul()
/*rhumb:shard=0*/ CALL vault_0.haul()
/*rhumb:shard=0*/ CALL vault.haul
/*rhumb:shard=0*/ CALL sys.execute_prepared_stmt('SELECT * FROM vault_0.gold')
CREATE DATABASE more
ALTER DATABASE vault_0 CHARACTER SET latin1
DROP DATABASE vault_0
DROP FUNCTION vault_0.dig
CREATE TABLE `#mysql50#_rhumb_copy` (id INT)
CREATE TABLE _RHUMB_copy (id INT)

-- Files
SELECT 1 INTO OUTFILE 'copy'
SELECT * FROM notes INTO DUMPFILE 'copy'
SELECT 1 /*!50000 INTO OUTFILE 'copy' */
(SELECT 1 INTO OUTFILE 'copy')
SELECT 1 INTO @a INTO OUTFILE 'copy'
LOAD DATA INFILE 'auto.cnf' INTO TABLE target
LOAD XML INFILE 'auto.cnf' INTO TABLE target
CREATE TABLE copy (id INT) DATA DIRECTORY '/nowhere'
CREATE TABLE copy (id INT) PARTITION BY HASH (id) (PARTITION p DATA DIRECTORY = '/nowhere')
CREATE TABLE copy (id INT) PARTITION BY HASH (id) (PARTITION p ENGINE MyISAM)
CREATE TABLE copy (id INT) PARTITION BY HASH (id) (PARTITION p TABLESPACE innodb_system)
CREATE TABLE copy (id INT) ENGINE CSV
CREATE TEMPORARY TABLE copy (id INT) ENGINE = MERGE UNION = (vault_0.gold)
CREATE TEMPORARY TABLE copy (id INT) DATA DIRECTORY '/nowhere'
CREATE TABLE copy (a VARCHAR(200) DEFAULT (@@datadir))
CREATE TABLE copy (a VARCHAR(200) DEFAULT (USER()))
CREATE TABLE copy (a VARCHAR(200) DEFAULT CURRENT_USER)
ALTER TABLE target DISCARD TABLESPACE
CREATE FUNCTION f RETURNS STRING SONAME 'absent.so'
INSTALL PLUGIN p SONAME 'absent.so'

-- The server, its accounts and its logs
SET GLOBAL max_connections = 999
SET @@global.max_connections = 999
SET @a = 1, /*!50000 GLOBAL */ max_connections = 999
SET NAMES utf8mb4, GLOBAL max_connections = 999
SET SESSION TRANSACTION READ WRITE, GLOBAL max_connections = 999
SET GLOBAL TRANSACTION READ WRITE
SET PERSIST max_connections = 999
SET @@persist_only.max_connections = 999
SET sql_log_bin = 0
SET `SQL_LOG_BIN` = 0
SET log_slow_filter = ''
SET innodb_tmpdir = '/nowhere'
SET innodb_ft_user_stopword_table = 'vault_0/gold'
SET PASSWORD = 'x'
SET ROLE ALL
GRANT ALL ON *.* TO nobody
CREATE USER nobody
SHOW CREATE USER rhumb
SHOW GRANTS FOR sandbox
SHOW BINARY LOGS
SHOW BINLOG EVENTS
SHOW ENGINE INNODB STATUS
SHOW EXPLAIN FOR 1
EXPLAIN FOR CONNECTION 1
XA RECOVER
BINLOG 'x'
DELETE FROM target WHERE id = 1 --;
SHOW VARIABLES LIKE 'x' OR TRUE
SHOW VARIABLES WHERE FALSE)) OR ((TRUE
