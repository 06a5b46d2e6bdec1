-- Writes that no shard can make alone, on the sample rows. Users 7, -7, 135 and 1031 are on shard 7, of one group.
-- Users 70 and 1094 are on shard 70, of the other.

-- Listed rows: counts and the info line
INSERT IGNORE INTO users (user_id) VALUES ({1031}), ({70}), ({1032}), ({1031}), ({8})
REPLACE INTO users (user_id, name) VALUES ({1031}, 'a'), ({70}, 'b'), ({1031}, 'a'), ({1031}, 'c') ;; REPLACE INTO users (user_id, name) VALUES ({1031}, 'c'), ({70}, 'b') ;; SELECT ROW_COUNT()
INSERT INTO users (user_id, name) VALUES (1031, 'a'), (1094, 'b'), (1031, 'a'), (1094, 'c'), (8, 'd') ON DUPLICATE KEY UPDATE name = VALUES(name)
INSERT INTO users (user_id) VALUES ({7}), ({70}), ({1000}) ON DUPLICATE KEY UPDATE name = name
INSERT IGNORE INTO users (user_id) VALUES ({7}), ({70}), ({1000}) ON DUPLICATE KEY UPDATE verified = {999}
INSERT INTO users (user_id, balance) VALUES ({7}, {1}), ({70}, {2}), (1000, 3) AS new ON DUPLICATE KEY UPDATE balance = users.balance + new.balance
INSERT INTO users (balance, user_id) VALUES ({1}, {3} + 4), ({2}, 35 * 2), (3, 1000) AS new (sum, who) ON DUPLICATE KEY UPDATE balance = balance + sum + {1}
INSERT INTO users (user_id, balance) VALUES ({3} + 4, {1}), (35 * 2, {2}), (1000, 3) ON DUPLICATE KEY UPDATE balance = balance + VALUES(balance) + {1}
INSERT INTO users (user_id) VALUES (7), (70) ON DUPLICATE KEY UPDATE balance = (SELECT COUNT(*) FROM orders) !! reads another table

-- Listed rows: warnings and errors name the client's row, and come in its order
INSERT INTO users (user_id, balance) VALUES (1094, 1.001), (1031, 2), (1032, 3.003), (1222, 4.004), (1159, 5.005)
SET sql_mode = '' ;; INSERT INTO users (user_id, name, verified) VALUES (1094, NULL, 1), (1031, REPEAT('x', 50), 999), (1032, 'c', 'x')
INSERT IGNORE INTO users (user_id, name, grade) VALUES (1094, NULL, 'gold'), (70, 'b', 'tin'), (1031, 'c', 'tin'), (7, 'd', 'gold')
INSERT INTO users (user_id, verified) VALUES (1031, 1), (1032, 1), (1094, 999)
INSERT INTO users (user_id, verified) VALUES (1094, 999), (7, 1)
INSERT INTO users (user_id, verified) VALUES (1031, 1), (1032, 1), (70, 1)
INSERT INTO users (user_id, verified) VALUES (1030 + 1, 1), (1094, 1), (1095, 999)
INSERT INTO users (user_id, verified) VALUES (1031, 1), (60 + 10, 1)
INSERT INTO users (user_id, name) VALUES (1031, 'a'), (1032, 'b'), (1094)
SET sql_mode = '' ;; INSERT INTO users (user_id, name) VALUES (1030 + 1, NULL)
SET sql_mode = '' ;; INSERT INTO task_record (user_id) VALUES (1031), (1094), (1095)
SET sql_mode = 'TRADITIONAL' ;; INSERT IGNORE INTO users (user_id, created_at) VALUES (1000 + 31, 'never'), (1094, '2020-02-31')
SET sql_notes = 0 ;; INSERT INTO users (user_id, balance) VALUES (1094, 1.001), (1030 + 1, 2.002)

-- Keys that only a server can work out
INSERT INTO users (user_id) VALUES ({1000} + {94}), (ABS(-1031)), (CRC32('a')), (0x0500), (b'11111111111'), (TRUE + 2000), (-(-1300))
INSERT INTO users (user_id) VALUES ({'1007.5'}), ({' 1094'}), ({'1095 '}), ('1.1e3'), (1200.5), (1300.5e0), ({-1400.5}), ('+1500')
INSERT INTO users (user_id) VALUES ({'1000x'})
INSERT IGNORE INTO users (user_id) VALUES ({'1000x'}), ('x'), (1e30), ({NULL}), ({1094})
INSERT INTO users (user_id) VALUES ({1031}), ({NULL})
SET @key = 1094, @text = '1031', @half = 1200.5 ;; INSERT INTO users (user_id, name) VALUES (@key, @text), (@text, @key), (@half, @unset IS NULL) ;; INSERT INTO users SET user_id = @key + 1
INSERT INTO users (user_id, name) VALUES ((SELECT MAX(id) FROM orders) + {400}, (SELECT name FROM city WHERE code = '110000')), ((SELECT value FROM settings WHERE name = 'free_shipping'), 'b')
INSERT INTO users (user_id, balance) VALUES (1031, (SELECT SUM(amount) FROM orders)), (1094, (SELECT COUNT(*) FROM task_record))
INSERT INTO users (user_id) VALUES ((SELECT id FROM orders))
INSERT INTO task_record (id, user_id, status) VALUES (900, id + 194, user_id % 100), (901, id + 130, status + 1)
INSERT INTO task_record SET id = 900, user_id = id * 2 ;; REPLACE task_record SET user_id = 900 + 900, id = 900, status = 2
INSERT INTO users (user_id) VALUES (1000 + 94) ;; INSERT INTO users (user_id, name) VALUES (1000 + ROW_COUNT(), DATABASE()), (2000 + LAST_INSERT_ID(), @@autocommit)
SET time_zone = '+05:30' ;; INSERT INTO users (user_id, created_at) VALUES (UNIX_TIMESTAMP('2026-01-02'), FROM_UNIXTIME(1)), (MINUTE(FROM_UNIXTIME(0)) + 1000, '2026-01-02 03:04:05')

-- INSERT ... SELECT
INSERT INTO task_record (id, user_id, progress, due) SELECT id + {1000}, id, weight, created_at FROM orders
INSERT INTO users (user_id, name, balance) SELECT o.id + 1000, u.name, o.amount / 7 FROM orders o JOIN users u ON u.user_id = o.id WHERE o.amount > {100}
INSERT INTO users (user_id, balance, verified) SELECT status + 1093, AVG(amount) / 3, COUNT(*) > 170 FROM orders GROUP BY status ORDER BY status
INSERT INTO users (user_id) SELECT id + 1000 FROM orders WHERE id < 9 UNION SELECT id + 1004 FROM task_record WHERE id < 9
INSERT INTO users (user_id, balance) WITH spent AS (SELECT user_id, SUM(amount) total FROM orders WHERE user_id BETWEEN 1 AND 99 GROUP BY user_id) SELECT user_id + 1001, IFNULL(total, 0) FROM spent
INSERT INTO users (user_id) WITH RECURSIVE n AS (SELECT 1000 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 1200) SELECT i FROM n
INSERT INTO task_record (id, user_id) SELECT id + 1000, user_id FROM orders ORDER BY amount DESC, id LIMIT {5} OFFSET {2}
INSERT INTO task_record (id, user_id) (SELECT id + 1000, 70 FROM orders ORDER BY id LIMIT 3) UNION ALL (SELECT 2000, 7)
INSERT INTO task_record (id, user_id) SELECT ROW_NUMBER() OVER (ORDER BY id) + 1000, user_id FROM orders WHERE id < 50
INSERT INTO users (user_id, name, grade, interests, born, created_at) SELECT user_id + 1001, name, grade, interests, born, created_at FROM users WHERE user_id BETWEEN 1 AND 200
INSERT INTO users (user_id, name, balance, referrer_id) SELECT user_id + 1001, grade, grade, interests FROM users WHERE user_id BETWEEN 60 AND 70
INSERT INTO users (user_id, name, nickname) SELECT id + 1000, IFNULL(ticket, ''), weight FROM orders WHERE id < 40
INSERT INTO orders (id, user_id, details, tracking) SELECT id + 1000, id, details, tracking FROM orders WHERE id < 40
INSERT INTO task_record SELECT id + 1000, id, task_code, scene, status, flags, progress, spent, due, token FROM task_record
INSERT INTO task_record (id, user_id) SELECT MAX(id) + 1, {70} FROM task_record ;; INSERT INTO task_record (id, user_id) SELECT id, id FROM orders WHERE FALSE
INSERT INTO users (user_id) SELECT {1094} FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM users WHERE name = 'nobody') ;; INSERT INTO users (user_id) SELECT 1000 + 31
INSERT IGNORE INTO users (user_id, name) SELECT id + 190, id FROM orders WHERE id < 20 ORDER BY id DESC
REPLACE INTO users (user_id, name) SELECT id % 3 + 199, id FROM orders WHERE id < 20 ORDER BY id DESC
INSERT INTO users (user_id, balance) SELECT id % 4 + 199, id FROM orders WHERE id < 20 ORDER BY id ON DUPLICATE KEY UPDATE balance = balance * 2 + VALUES(balance)
INSERT INTO users (user_id, balance) SELECT id + 195, 1 FROM orders WHERE id < 9 ORDER BY id ON DUPLICATE KEY UPDATE balance = balance
INSERT INTO users (user_id, balance) SELECT user_id + 1, 1 FROM users ON DUPLICATE KEY UPDATE balance = balance + 1
INSERT INTO users (user_id, balance) SELECT user_id + 1, 1 FROM users WHERE user_id < 9 UNION ALL SELECT 999, 1 ON DUPLICATE KEY UPDATE balance = balance + 1
UPDATE users a JOIN users b ON a.referrer_id = b.user_id SET a.balance = balance
INSERT INTO users (user_id, balance) VALUES (7, @@port), (70, @@port) ON DUPLICATE KEY UPDATE balance = 0 !! differs from server to server
INSERT INTO users (user_id) SELECT 900 - id FROM orders ORDER BY id
INSERT INTO users (user_id, verified) SELECT id + 1000, id FROM orders ORDER BY id
INSERT INTO users (user_id, name) SELECT id + 1000, NULL FROM orders WHERE id = 1
SET sql_mode = '' ;; INSERT INTO users (user_id, name, verified) SELECT id + 1000, note, id * 20 FROM orders WHERE id < 12 ORDER BY id
INSERT INTO users (user_id, balance) SELECT id + 1000, IFNULL(1 / (id - 3), 0) FROM orders WHERE id < 6 ORDER BY id
INSERT INTO users (user_id) SELECT id + 1000 FROM orders WHERE note = 0
INSERT INTO users (user_id) SELECT id, status FROM orders ;; INSERT INTO users (user_id) SELECT nothing FROM orders ;; INSERT INTO users (user_id, user_id) SELECT id, id FROM orders

-- Between sharded, broadcast and unruled tables
INSERT INTO city (code, name) SELECT user_id, name FROM users WHERE user_id IN (7, 70, 8) ;; INSERT INTO settings SELECT CONCAT('status', status), COUNT(*) FROM orders GROUP BY status
INSERT INTO users (user_id, name) SELECT code, name FROM city ;; INSERT INTO users (user_id, name) SELECT value + 1000, name FROM settings WHERE value IS NOT NULL
REPLACE INTO city (code, name) SELECT IFNULL(value, 110000), name FROM settings ;; INSERT INTO city (code, name) SELECT code + 1, name FROM city ORDER BY code LIMIT 2
INSERT INTO city (code, name) SELECT IFNULL(city_code, 'none'), COUNT(*) FROM users GROUP BY city_code ORDER BY city_code ON DUPLICATE KEY UPDATE timezone = VALUES(name)
UPDATE city c SET timezone = (SELECT COUNT(*) FROM users u WHERE u.city_code = c.code) ;; DELETE FROM city WHERE code NOT IN (SELECT city_code FROM users WHERE city_code IS NOT NULL)
UPDATE settings SET value = (SELECT MAX(id) FROM orders) WHERE value IS NULL ;; DELETE FROM settings WHERE value IN (SELECT user_id FROM users)
UPDATE orders SET status = 9 WHERE amount > (SELECT value FROM settings WHERE name = {'free_shipping'}) ;; DELETE u FROM users u JOIN settings s ON s.value = u.user_id
UPDATE city c JOIN users u ON u.city_code = c.code SET c.timezone = 'lived in', u.verified = 5 WHERE u.user_id < 9
UPDATE city SET code = CONCAT('x', LEFT(code, 5)) WHERE code IN (SELECT city_code FROM users WHERE user_id IN (7, 8, 70))

-- UPDATE and DELETE that look at other shards
UPDATE users SET balance = (SELECT AVG(amount) FROM orders) WHERE user_id IN ({7}, {70})
UPDATE users u SET balance = IFNULL((SELECT amount / 3 FROM orders o WHERE o.id = u.user_id), 0), verified = balance > 50
UPDATE users SET verified = 1 WHERE user_id IN (SELECT id FROM orders WHERE status = {1}) ;; SELECT ROW_COUNT()
UPDATE users SET name = UPPER(name), nickname = CONCAT(nickname, ' ') WHERE referrer_id IN (SELECT user_id FROM orders WHERE id < 99)
UPDATE orders o JOIN users u ON u.user_id = o.id SET o.note = u.name WHERE u.grade = {'gold'}
UPDATE orders o LEFT JOIN users u ON u.user_id = o.id SET o.status = 7 WHERE u.user_id IS NULL
UPDATE orders o LEFT JOIN users u ON u.user_id = o.id SET o.status = 7, u.verified = 7 WHERE o.id BETWEEN 190 AND 210
UPDATE users u, orders o SET u.balance = u.balance + 1 WHERE u.referrer_id = o.user_id
UPDATE users u JOIN users r ON r.user_id = u.referrer_id SET u.nickname = r.name
UPDATE users u JOIN (SELECT referrer_id, COUNT(*) n FROM users GROUP BY referrer_id) r ON r.referrer_id = u.user_id SET u.balance = r.n
UPDATE users a JOIN users b ON b.user_id = a.user_id + 63 SET a.nickname = 'first', b.nickname = 'second' WHERE a.user_id = 7
UPDATE shop.orders JOIN shop.task_record USING (id) SET amount = 1, shop.task_record.progress = 2 WHERE orders.id < 40
UPDATE users SET balance = (SELECT MAX(balance) FROM users) WHERE user_id IN (7, 70)
DELETE FROM users WHERE balance > (SELECT AVG(balance) FROM users)
DELETE FROM users WHERE user_id IN (SELECT * FROM (SELECT referrer_id FROM users) referrers)
DELETE FROM orders WHERE NOT EXISTS (SELECT 1 FROM users u WHERE u.user_id = orders.id)
DELETE o, u FROM orders o JOIN users u ON u.user_id = o.id WHERE o.status = {1}
DELETE FROM o, t USING orders o LEFT JOIN task_record t ON t.id = o.id + 390 WHERE o.id < 20
DELETE a FROM orders a JOIN orders b ON a.amount = b.amount AND a.id > b.id
UPDATE users SET balance = (SELECT amount FROM orders) WHERE user_id = 7 ;; UPDATE users SET verified = (SELECT COUNT(*) FROM orders) WHERE user_id IN (7, 70)
UPDATE IGNORE users SET verified = (SELECT COUNT(*) FROM orders), name = NULL WHERE user_id IN (7, 70)
SET sql_mode = '' ;; UPDATE users SET grade = 'tin', created_at = 'never', name = NULL WHERE user_id IN (SELECT id + 68 FROM orders WHERE id < 3) ;; UPDATE users SET user_id = user_id + 1000 WHERE user_id IN (69, 70) !! a value changed
SET sql_mode = '' ;; UPDATE users SET verified = user_id * 100 WHERE user_id IN (7, 8, 70)
SET sql_safe_updates = 1 ;; DELETE FROM orders WHERE status IN (SELECT verified FROM users) ;; UPDATE orders SET status = 9 WHERE id = 2 ORDER BY amount LIMIT 1

-- ORDER BY and LIMIT apply once overall
UPDATE orders SET status = {9} ORDER BY amount DESC, id LIMIT {7} ;; DELETE FROM orders WHERE status <> 9 ORDER BY note, id DESC LIMIT {11}
UPDATE orders SET status = 1 ORDER BY id LIMIT 30 ;; DELETE FROM orders ORDER BY id LIMIT 0 ;; DELETE FROM orders ORDER BY id LIMIT 100000
DELETE FROM users ORDER BY grade DESC, name, user_id LIMIT 9 ;; DELETE FROM task_record ORDER BY flags, scene, id LIMIT 70
DELETE FROM orders WHERE id IN (SELECT referrer_id FROM users) ORDER BY (SELECT name FROM users WHERE user_id = orders.id), id LIMIT 5
UPDATE orders SET amount = amount + 1 WHERE user_id IN (7, 70) ORDER BY amount + 0 DESC, id LIMIT 3
BEGIN ;; DELETE FROM orders WHERE status = 1 LIMIT {40} ;; UPDATE orders SET status = 9 WHERE status = 2 LIMIT {25} ;; SELECT status, COUNT(*) FROM orders GROUP BY status ;; ROLLBACK
BEGIN ;; DELETE FROM city LIMIT 2 ;; SELECT COUNT(*) FROM city ;; SELECT COUNT(*) FROM city JOIN users ON user_id = 70 ;; ROLLBACK
SET sql_select_limit = 2 ;; DELETE FROM orders ORDER BY id LIMIT 9 ;; INSERT INTO users (user_id) SELECT id + 1000 FROM orders WHERE id < 30

-- A new key moves the row
UPDATE users SET user_id = {1094} WHERE user_id = {7} ;; UPDATE users SET user_id = {'1222'}, name = user_id WHERE user_id = 1094 ;; UPDATE users SET user_id = 1000 WHERE user_id = 999
UPDATE orders SET user_id = user_id + 1 WHERE user_id BETWEEN -100 AND 200 ;; UPDATE task_record SET user_id = id, id = user_id + 1000
UPDATE orders SET user_id = IF(user_id = 7, 70, 7) WHERE user_id IN (7, 70) ;; UPDATE orders SET user_id = {70} WHERE id < {9}
UPDATE users SET user_id = 77 - user_id WHERE user_id IN (7, 70) ORDER BY user_id
UPDATE users SET user_id = {70} WHERE user_id = {7} ;; UPDATE users SET user_id = 1094 WHERE user_id IN (7, 8)
UPDATE users SET user_id = user_id + 1 WHERE user_id BETWEEN 190 AND 200
UPDATE users SET user_id = user_id + 1 WHERE user_id BETWEEN 190 AND 200 ORDER BY user_id
UPDATE users SET user_id = user_id + 1 WHERE user_id BETWEEN 1 AND 200 ORDER BY user_id DESC
UPDATE users SET user_id = user_id + 1 WHERE user_id BETWEEN 60 AND 70 ORDER BY user_id DESC
UPDATE users SET user_id = user_id + 1 WHERE user_id < 999 ORDER BY user_id DESC LIMIT 3
UPDATE users SET user_id = NULL WHERE user_id = 7 ;; UPDATE users SET user_id = user_id + 1 WHERE user_id > 1000 ;; UPDATE users SET user_id = 'x' WHERE user_id = 7
SET sql_mode = '' ;; UPDATE orders SET user_id = NULL WHERE id = 1 ;; UPDATE orders SET user_id = '70.5x' WHERE id = 3 ;; UPDATE orders SET user_id = DEFAULT WHERE id = 2
UPDATE orders o JOIN users u USING (user_id) SET o.user_id = u.referrer_id WHERE u.referrer_id < 99
UPDATE orders SET user_id = (SELECT MAX(user_id) FROM users WHERE user_id < 99) WHERE user_id = 7
UPDATE orders SET user_id = 70, note = (SELECT name FROM users u WHERE u.user_id = orders.user_id) WHERE user_id = 7
UPDATE users SET referrer_id = user_id ;; UPDATE users SET referrer_id = 70, balance = (SELECT COUNT(*) FROM orders o WHERE o.user_id = users.referrer_id) WHERE referrer_id = user_id
UPDATE users SET referrer_id = 70, balance = (SELECT COUNT(*) FROM orders o WHERE o.user_id = users.referrer_id) WHERE user_id = 7
UPDATE task_record SET id = id + 5 WHERE user_id = 7 AND id IN (SELECT id FROM orders WHERE id < 31) ORDER BY id DESC

-- Transactions
BEGIN ;; DELETE FROM users WHERE user_id = 8 ;; UPDATE users SET user_id = user_id + 150 WHERE user_id BETWEEN 40 AND 70 ORDER BY user_id DESC ;; SELECT COUNT(*), SUM(user_id) FROM users ;; COMMIT
BEGIN ;; INSERT INTO users (user_id) SELECT 900 - id FROM orders ORDER BY id ;; INSERT INTO users (user_id) VALUES (1000 + 94) ;; COMMIT
BEGIN ;; INSERT INTO city (code, name) SELECT 110003 - id, 'x' FROM orders ORDER BY id ;; DELETE FROM orders ORDER BY id LIMIT 2 ;; COMMIT
BEGIN ;; UPDATE users SET user_id = 1094 WHERE user_id = 7 ;; SAVEPOINT a ;; UPDATE users SET user_id = 1032 WHERE user_id = 1094 ;; UPDATE users SET user_id = 70 WHERE user_id = 1032 ;; ROLLBACK TO a ;; COMMIT
BEGIN ;; SAVEPOINT a ;; INSERT INTO task_record (id, user_id) SELECT id + 1000, id FROM orders ;; ROLLBACK TO a ;; DELETE FROM orders ORDER BY id LIMIT 1 ;; COMMIT
BEGIN ;; INSERT INTO orders (id, user_id, amount) VALUES (0, 70, 9000) ;; DELETE FROM orders WHERE id = 1 ;; INSERT INTO users (user_id, balance) SELECT id + 1000, amount FROM orders WHERE id < 2 ;; UPDATE users SET user_id = user_id + 94 ORDER BY balance DESC LIMIT 1 ;; DELETE FROM orders WHERE amount IN (SELECT balance FROM users) ;; COMMIT
SET autocommit = 0 ;; UPDATE orders SET user_id = id ;; DELETE FROM users WHERE user_id IN (SELECT id FROM orders) ;; ROLLBACK
START TRANSACTION READ ONLY ;; UPDATE users SET user_id = 1094 WHERE user_id = 7 ;; DELETE FROM orders WHERE id < 0 ORDER BY id LIMIT 1 ;; COMMIT
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED ;; UPDATE users SET user_id = 1094 WHERE user_id = 7 ;; SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE ;; DELETE FROM orders ORDER BY id LIMIT 1

-- A pinned session reads and writes its own shard only
USE `shop:7` == USE shop ;; DELETE FROM orders ORDER BY id LIMIT 4 == DELETE FROM orders WHERE ABS(user_id % 128) = 7 ORDER BY id LIMIT 4 ;; UPDATE users SET user_id = user_id + 1024 WHERE user_id = 7 ;; INSERT INTO users (user_id) VALUES (1024 + 135)
USE `shop:7` == USE shop ;; INSERT INTO task_record (id, user_id) SELECT id + 1000, user_id + 128 FROM orders WHERE user_id > 0 == INSERT INTO task_record (id, user_id) SELECT id + 1000, user_id + 128 FROM orders WHERE user_id % 128 = 7
USE `shop:7` == USE shop ;; UPDATE users SET user_id = 1094 WHERE user_id = 7 !! shard ;; INSERT INTO users (user_id) VALUES (1030 + 1), (1000 + 94) !! shard ;; INSERT INTO users (user_id) SELECT id + 1000 FROM orders !! shard ;; UPDATE city SET name = UUID() !! broadcast
/*rhumb:shard=70*/ UPDATE orders SET status = (SELECT COUNT(*) FROM users) ORDER BY id LIMIT 2 == /*rhumb:shard=70*/ UPDATE orders SET status = (SELECT COUNT(*) FROM users WHERE ABS(user_id % 128) = 70) WHERE ABS(user_id % 128) = 70 ORDER BY id LIMIT 2

-- A limit on results is none on writes
SET sql_select_limit = 1 ;; UPDATE orders SET user_id = user_id + 10 WHERE user_id IN (7, 70) ;; SET sql_select_limit = DEFAULT
