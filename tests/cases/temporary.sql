-- Temporary tables. Users 7 and 70 are on different groups.

-- By themselves
CREATE TEMPORARY TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, a VARCHAR(10)) ;; INSERT INTO t (a) VALUES ({'x'}), ('新') ;; SELECT LAST_INSERT_ID() ;; REPLACE t SET id = 1, a = CONCAT('y', 1) ;; UPDATE shop.t SET a = {'z'} WHERE shop.t.id = 2 ;; SELECT * FROM t ;; DELETE FROM t WHERE id = {1} ;; SHOW CREATE TABLE t ;; DESCRIBE t ;; SHOW TABLES ;; DROP TABLE t ;; SELECT * FROM t
CREATE TEMPORARY TABLE t (a INT) ENGINE = MEMORY ;; CREATE TEMPORARY TABLE t (a INT) ;; CREATE TEMPORARY TABLE IF NOT EXISTS t AS SELECT id FROM orders ;; ALTER TABLE t ADD b INT DEFAULT 4, RENAME TO u ;; CREATE INDEX i ON u (b) ;; INSERT INTO u (a) VALUES (1) ;; SELECT * FROM u ;; SELECT * FROM t ;; TRUNCATE u ;; SELECT COUNT(*) FROM u ;; DROP TEMPORARY TABLE IF EXISTS t, u, users ;; DROP TEMPORARY TABLE users ;; SELECT COUNT(*) FROM users
CREATE TEMPORARY TABLE t (id INT, a VARCHAR(5)) ;; LOAD DATA LOCAL INFILE 'f' INTO TABLE t (id, @a) SET a = UPPER(@a) <<< 7\ta\n70\tb\n ;; SELECT u.name, t.a, @a FROM t JOIN users u ON u.user_id = t.id

-- Made from other tables
CREATE TEMPORARY TABLE t LIKE orders ;; INSERT INTO t SELECT * FROM orders WHERE status = {1} ;; SELECT * FROM t ;; SHOW COLUMNS FROM t
CREATE TEMPORARY TABLE t AS SELECT status, COUNT(*), SUM(amount) AS total, MAX(created_at) FROM orders WHERE id > {10} GROUP BY status ;; SELECT * FROM t ;; DESCRIBE t
CREATE TEMPORARY TABLE t (n INT DEFAULT 3, name TEXT, PRIMARY KEY (user_id)) (SELECT user_id, name, grade, created_at FROM users ORDER BY balance, user_id LIMIT 5) ;; SELECT * FROM t
CREATE TEMPORARY TABLE t (PRIMARY KEY (status)) SELECT status FROM orders ;; SELECT * FROM t ;; CREATE TEMPORARY TABLE t (PRIMARY KEY (status)) IGNORE SELECT status FROM orders ;; SELECT * FROM t ;; CREATE TEMPORARY TABLE u SELECT 1 AS one FROM t ;; SELECT * FROM u

-- They hide a table of their name
CREATE TEMPORARY TABLE users SELECT user_id + 1 AS user_id FROM users WHERE user_id < 9 AND user_id > 0 ;; DELETE FROM users WHERE user_id = 7 ;; SELECT o.id FROM users u JOIN orders o USING (user_id) ;; DROP TABLE users ;; SELECT name FROM users WHERE user_id = 7

-- Reads together with other tables
CREATE TEMPORARY TABLE t (id BIGINT, code CHAR(6)) ;; INSERT INTO t VALUES (7, '110000'), (70, '200001'), (1070, NULL), (NULL, 'x') ;; SELECT t.id, u.name FROM t LEFT JOIN users u ON u.user_id = t.id ;; SELECT * FROM orders WHERE user_id IN (SELECT id FROM t) ORDER BY id LIMIT {4} ;; SELECT COUNT(*) FROM users WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.id = user_id) ;; SELECT c.name FROM city c JOIN t USING (code) ;; SELECT user_id, (SELECT MAX(code) FROM t WHERE id = user_id) AS code FROM users WHERE user_id = {70} ;; SELECT SUM(amount) INTO @s FROM orders o, t WHERE o.user_id = t.id ;; SELECT @s ;; SELECT id FROM t UNION SELECT value FROM settings ;; SELECT COUNT(*), COUNT(t.id) FROM users u LEFT JOIN t ON t.id = u.user_id

-- Writes in both directions
CREATE TEMPORARY TABLE t (id BIGINT PRIMARY KEY, name VARCHAR(40)) ;; INSERT INTO t VALUES (1007, 'a'), (1070, 'b'), (7, 'c') ;; INSERT INTO users (user_id, name) SELECT id, name FROM t ;; INSERT INTO users (user_id, name) SELECT id, name FROM t ON DUPLICATE KEY UPDATE name = VALUES(name) ;; UPDATE users u JOIN t ON t.id = u.user_id SET u.nickname = t.name ;; DELETE FROM orders WHERE user_id IN (SELECT id FROM t) ;; UPDATE users SET name = (SELECT MAX(name) FROM t) WHERE user_id = {70} ;; INSERT INTO city (code, name) SELECT id, name FROM t ;; INSERT INTO settings SELECT name, id FROM t
CREATE TEMPORARY TABLE t (id BIGINT PRIMARY KEY, n DECIMAL(12, 2)) ;; INSERT INTO t VALUES (7, (SELECT MAX(balance) FROM users)), (70, 0), (1070, 0) ;; UPDATE t JOIN users u ON u.user_id = t.id SET t.n = t.n + u.balance ;; DELETE t FROM t LEFT JOIN users u ON u.user_id = t.id WHERE u.user_id IS NULL ;; INSERT INTO t SELECT user_id, SUM(amount) FROM orders GROUP BY user_id ON DUPLICATE KEY UPDATE n = n + VALUES(n) ;; SELECT * FROM t ;; UPDATE t JOIN users u ON u.user_id = t.id SET t.n = 0, u.balance = 0 !! one by one

-- They follow the session's transactions
CREATE TEMPORARY TABLE t (a INT) ;; BEGIN ;; UPDATE users SET balance = 1 WHERE user_id IN (7, 70) ;; INSERT INTO t SELECT balance FROM users WHERE user_id IN (7, 70) ;; SAVEPOINT s ;; INSERT INTO t VALUES (2) ;; ROLLBACK TO s ;; COMMIT ;; BEGIN ;; SAVEPOINT early ;; INSERT INTO t VALUES (3) ;; ROLLBACK TO early ;; INSERT INTO t VALUES (4) ;; SELECT * FROM t ;; ROLLBACK ;; SELECT * FROM t
SET autocommit = 0 ;; DELETE FROM users WHERE user_id = 7 ;; CREATE TEMPORARY TABLE t (a INT) ;; INSERT INTO t VALUES (1) ;; ROLLBACK ;; SELECT * FROM t ;; DELETE FROM users WHERE user_id = 70 ;; ALTER TABLE t ADD b INT ;; ROLLBACK

-- Nothing else is within their reach
CREATE TEMPORARY TABLE t LIKE mysql.user !! Access denied ;; CREATE TEMPORARY TABLE t SELECT * FROM mysql.user !! Access denied ;; CREATE TEMPORARY TABLE shop_1.t (a INT) !! Access denied ;; CREATE TEMPORARY TABLE t (a INT) ENGINE = MERGE UNION = (mysql.db) !! Rhumb ;; CREATE TEMPORARY TABLE _rhumb_copy0 (a INT) !! reserved
CREATE TEMPORARY TABLE t (a TEXT) ;; INSERT INTO t VALUES ((SELECT MAX(user) FROM mysql.user)) !! Access denied ;; INSERT INTO t VALUES (LOAD_FILE('rows.txt')) !! files ;; ALTER TABLE t RENAME TO mysql.t !! Access denied ;; DROP TABLE t, users !! by themselves ;; CREATE TABLE scratch_whole LIKE t !! temporary
