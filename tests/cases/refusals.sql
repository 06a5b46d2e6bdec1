-- Each is refused with its reason, and leaves the rows as they were.

-- A row whose shard is not known
INSERT INTO users (name) VALUES ({'x'}) !! no value for the key users.user_id ;; REPLACE INTO users SET name = 'x' !! no value for the key ;; INSERT INTO users () VALUES () !! key

-- Moving a key
INSERT INTO users (user_id) VALUES (7) ON DUPLICATE KEY UPDATE user_id = {1000} !! another shard

-- Changes of schema that would break the layout
CREATE TABLE scratch (id INT PRIMARY KEY) !! by user_id ;; ALTER TABLE orders DROP COLUMN user_id !! table's key ;; ALTER TABLE orders MODIFY user_id TINYINT !! table's key ;; RENAME TABLE users TO scratch_whole !! different rules
CREATE TABLE scratch_whole (id INT) ENGINE = MyISAM !! InnoDB ;; ALTER TABLE orders ADD FOREIGN KEY (id) REFERENCES users (user_id) !! another shard
SET default_storage_engine = MyISAM !! Rhumb

-- Other schemas, wherever a name can stand
SELECT user FROM mysql.user !! Access denied
SELECT user FROM `mysql`/**/.`user` !! Access denied
SELECT 1 /*!50000 FROM mysql.user */ !! Access denied
SELECT name FROM users WHERE user_id = 7 ORDER BY (SELECT MAX(user) FROM mysql.user) !! Access denied
SELECT name FROM users WHERE user_id = 7 UNION SELECT user FROM mysql.user !! Access denied
WITH u AS (SELECT user FROM mysql.user) SELECT 1 !! Access denied
SET @a = (SELECT MAX(user) FROM mysql.user) !! Access denied
SHOW VARIABLES WHERE EXISTS (SELECT 1 FROM mysql.user) !! Rhumb
SHOW TABLES FROM mysql !! Access denied ;; SHOW COLUMNS FROM user FROM mysql !! Access denied ;; DESCRIBE mysql.user !! Access denied ;; USE mysql !! Access denied
SELECT * FROM performance_schema.threads !! Access denied
SELECT * FROM _rhumb.layout !! Access denied
SELECT * FROM shop_7.users !! Access denied ;; USE shop_7 !! Access denied ;; SELECT shop_7.users.name FROM users WHERE user_id = 7 !! shop_7
DELETE FROM shop_7.users !! Access denied ;; INSERT INTO shop_7.users (user_id) VALUES (1000) !! Access denied ;; TRUNCATE shop_7.users !! Access denied ;; CREATE TABLE scratch_whole LIKE mysql.user !! Access denied ;; RENAME TABLE settings TO shop_1.settings !! Access denied

-- The servers themselves
SET GLOBAL max_connections = 500 !! SET GLOBAL ;; SET @a = 1, @@global.max_connections = 500 !! SET GLOBAL ;; SET /*!50000 GLOBAL */ max_connections = 500 !! SET GLOBAL
SET sql_log_bin = 0 !! cannot be set ;; SET NAMES swe7 !! use utf8mb4 ;; SET character_set_results = utf16 !! use utf8mb4 ;; SELECT @@character_set_client
CREATE DATABASE other !! rules file ;; DROP DATABASE shop_7 !! rules file ;; CREATE USER other !! not supported ;; GRANT SELECT ON shop.* TO other !! not supported
PREPARE s FROM 'SELECT user FROM mysql.user' !! Access denied ;; EXECUTE IMMEDIATE 'SELECT user FROM mysql.user' !! Access denied ;; DO (SELECT MAX(user) FROM mysql.user) !! Access denied ;; KILL (SELECT COUNT(*) FROM mysql.user) !! Access denied

-- Files
SELECT LOAD_FILE('rows.txt') !! files ;; SELECT name FROM users WHERE user_id = 7 INTO OUTFILE 'rows.txt' !! not supported ;; SELECT 1 INTO DUMPFILE 'rows.txt' !! not supported
LOAD DATA INFILE 'rows.txt' INTO TABLE users !! LOCAL ;; CREATE TABLE scratch_whole (id INT) DATA DIRECTORY = 'rows' !! not supported

-- Values that each copy would make up by itself
ALTER TABLE city ADD token CHAR(36) DEFAULT (UUID()) !! other values

-- A value that would see the generated id, where one server shows 0
CREATE TABLE scratch (id INT AUTO_INCREMENT PRIMARY KEY, user_id INT, n INT) ;; INSERT INTO scratch VALUES (NULL, 7, id + 100) !! generated column ;; INSERT INTO scratch SET user_id = 7, n = id !! generated column
