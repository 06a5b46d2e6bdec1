-- `scratch` is sharded, `scratch_copy` is broadcast, and `scratch_whole` has no rule.

-- A new table, column or index is usable at once, on both groups
CREATE TABLE scratch (user_id INT PRIMARY KEY, a INT DEFAULT 4) ENGINE=InnoDB ;; INSERT INTO scratch VALUES ({7}, 1), ({127}, 1) ;; ALTER TABLE scratch ADD b INT DEFAULT 5 FIRST ;; INSERT INTO scratch VALUES ({1}, {70}, {2}) ;; SELECT * FROM scratch WHERE user_id = {70} ;; CREATE UNIQUE INDEX by_a ON scratch (a, user_id) ;; SELECT * FROM scratch FORCE INDEX (by_a) WHERE user_id = 127 ;; DROP TABLE scratch ;; SELECT * FROM scratch WHERE user_id = 70
CREATE TABLE IF NOT EXISTS shop.scratch_copy LIKE city ;; INSERT INTO scratch_copy SELECT * FROM city ;; SELECT c.name FROM users u, scratch_copy c WHERE u.user_id = 127 ;; CREATE TABLE scratch_copy (id INT)
CREATE TABLE scratch (user_id VARCHAR(10) PRIMARY KEY) ;; INSERT INTO scratch VALUES ({'70'}), ('070'), ({7}) ;; SELECT * FROM scratch WHERE user_id = {'70'} ;; SELECT * FROM scratch WHERE user_id = {70} ;; SELECT * FROM scratch WHERE user_id = '70 '
CREATE TABLE scratch (user_id TINYINT UNSIGNED PRIMARY KEY) ;; INSERT INTO scratch VALUES ({-70}) ;; INSERT IGNORE INTO scratch VALUES ({-70}), ({326}) ;; SELECT * FROM scratch WHERE user_id = 0 ;; SELECT * FROM scratch WHERE user_id = 255

-- A table with no rule is on one server, which can generate its ids
CREATE TABLE scratch_whole (id INT AUTO_INCREMENT PRIMARY KEY, a CHAR(3)) ;; INSERT INTO scratch_whole (a) VALUES ({'a'}), ('b') ;; INSERT INTO scratch_whole VALUES ({NULL}, 'c') ;; SELECT LAST_INSERT_ID() ;; INSERT INTO scratch_whole VALUES (50, 'd') ;; SELECT * FROM scratch_whole WHERE id = LAST_INSERT_ID() ;; TRUNCATE scratch_whole ;; SELECT COUNT(*) FROM scratch_whole
CREATE TABLE scratch_whole (id INT AUTO_INCREMENT PRIMARY KEY) ;; INSERT INTO scratch_whole VALUES (1 + 4) ;; SELECT LAST_INSERT_ID()
CREATE TABLE scratch_whole (id INT AUTO_INCREMENT PRIMARY KEY, a INT UNIQUE, n INT) ;; INSERT INTO scratch_whole VALUES (5, 1, 0) ;; INSERT INTO scratch_whole (a) VALUES (1) ON DUPLICATE KEY UPDATE n = n + 1 ;; SELECT LAST_INSERT_ID()
CREATE TABLE scratch_whole (id INT PRIMARY KEY, engine INT, connection INT COMMENT 'select') ;; ALTER TABLE scratch_whole CHANGE engine motor BIGINT, ADD KEY k (connection) ;; DROP INDEX k ON scratch_whole ;; SHOW CREATE TABLE scratch_whole
RENAME TABLE settings TO scratch_whole ;; SELECT * FROM settings ;; SELECT * FROM scratch_whole ;; ALTER TABLE scratch_whole RENAME TO settings

-- Mistakes change nothing
CREATE TABLE scratch (user_id INT, user_id INT) ;; CREATE TABLE scratch (user_id INT,) ;; SHOW TABLES
ALTER TABLE users DROP COLUMN nothing ;; ALTER TABLE nowhere ADD a INT ;; CREATE INDEX i ON users (nothing) ;; DROP TABLE nowhere ;; DROP TABLE IF EXISTS nowhere

-- Descriptions use the logical names
SHOW TABLES ;; SHOW FULL TABLES FROM shop ;; SHOW TABLES LIKE 'u%' ;; SHOW TABLES WHERE Tables_in_shop = 'city'
SHOW CREATE TABLE orders ;; SHOW CREATE TABLE shop.city
DESCRIBE users ;; DESC users name ;; SHOW FULL COLUMNS FROM orders FROM shop ;; SHOW COLUMNS IN settings LIKE 'v%' ;; DESCRIBE nowhere
SHOW KEYS FROM orders WHERE Key_name = 'none'
