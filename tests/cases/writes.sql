-- After each case, every shard's rows are compared with the plain database's.

-- One row
INSERT INTO users (user_id, name) VALUES ({1000}, {'it''s \\ 新'}) ;; SELECT * FROM users WHERE user_id = 1000
INSERT INTO users (name, `USER_ID`) VALUE ('x', {-1000}) ;; INSERT shop.users SET name = 'y', users.user_id = {'1001'}
INSERT INTO orders VALUES ({900}, {70}, DEFAULT, {1.5}, 2, {18446744073709551615}, 3, {NULL}, '[]', {TIMESTAMP '2026-01-02 03:04:05.678'})
INSERT INTO users (user_id) VALUES ({1000.0}) ;; INSERT INTO users (user_id) VALUES (('01001')) ;; INSERT INTO users (user_id) VALUES (+1002)
INSERT INTO users (user_id) VALUES ({70}) ;; INSERT IGNORE INTO users (user_id) VALUES ({70})
INSERT INTO users (user_id) VALUES (9223372036854775808) ;; INSERT IGNORE INTO task_record (id, user_id) VALUES (900, 9223372036854775900)
INSERT INTO users (user_id, name) VALUES ({70}, 'x') ON DUPLICATE KEY UPDATE name = CONCAT(VALUES(name), {'y'}), user_id = VALUES(user_id)
REPLACE INTO users (user_id, name) VALUES ({70}, 'x') ;; REPLACE users SET user_id = {1000}
INSERT INTO users (user_id, name) VALUES (1000, (SELECT name FROM city WHERE code = '110000'))
INSERT INTO users (user_id, name) VALUES (1000) ;; INSERT INTO users (user_id, nothing) VALUES (1000, 1) ;; INSERT INTO nowhere VALUES (1)

-- Rows for several shards
INSERT INTO users (user_id, name) VALUES ({1031}, {'a'}), ({1094}, {'b), (7'}), ({1159}, {'c'}), (-1094, CONCAT('d', {'e'}))
INSERT INTO users (user_id) VALUES /* (1), */ (1031) , /*!50000 (1094), */ /*!99999 (1095), */ (1032) -- , (1033)
INSERT IGNORE INTO users (user_id) VALUES ({7}), ({1094}), ({70}), ({1094})
REPLACE INTO users (user_id, name) VALUES ({7}, 'a'), ({70}, 'b'), ({1000}, 'c'), ({7}, 'd')
INSERT INTO users (user_id, balance) VALUES ({7}, {1}), ({70}, {2}), ({1000}, {3}) ON DUPLICATE KEY UPDATE balance = VALUES(balance) + {10}

-- One bad row, on either group, leaves none of them
INSERT INTO users (user_id) VALUES ({1031}), ({1094}), ({70})
INSERT INTO users (user_id) VALUES ({7}), ({1031}), ({1094})
INSERT INTO users (user_id) VALUES ({1031}), ({1032}), ({9})
INSERT INTO users (user_id, name) VALUES (1031, 'a'), (1094, REPEAT('b', 41))
INSERT INTO users (user_id, name) VALUES (1031, 'a'), (1094, NULL)
INSERT INTO users (user_id, name) VALUES (1031, 'a'), (1094)

-- INSERT ... SELECT
INSERT INTO task_record (id, user_id) SELECT id + 1000, user_id FROM orders WHERE user_id = {70}
INSERT INTO task_record (id, user_id) SELECT id + 1000, {135} FROM orders WHERE user_id = {7}
INSERT INTO task_record (id, user_id) SELECT id + 1000, user_id FROM orders WHERE id < 9
INSERT INTO users (user_id, name) SELECT {1000}, name FROM city WHERE code = '200001'

-- UPDATE and DELETE
UPDATE orders SET status = {2}, note = {'user_id = 7'} WHERE user_id = {70} ;; UPDATE orders SET status = 2 WHERE user_id = {70}
UPDATE shop.orders o SET o.amount = o.amount * 2 WHERE o.user_id = {'70'} ORDER BY id DESC LIMIT {2}
UPDATE users SET user_id = {70}, name = 'saved whole' WHERE user_id = {70} ;; UPDATE orders SET user_id = 135 WHERE user_id = 7
UPDATE users u JOIN orders o USING (user_id) SET u.verified = 1, o.status = 9 WHERE u.user_id = {70}
UPDATE users u SET balance = (SELECT COUNT(*) FROM orders o WHERE o.user_id = u.user_id) WHERE user_id = {70}
UPDATE users u JOIN city c ON c.code = '200001' SET u.name = c.name WHERE u.user_id = {70}
UPDATE users SET name = 'x' WHERE user_id = {NULL} ;; DELETE FROM users WHERE user_id = 7 AND user_id = 70
DELETE FROM orders WHERE user_id = {70} ORDER BY id LIMIT 2 ;; DELETE FROM shop.users WHERE shop.users.user_id = {-7}
DELETE o FROM orders o JOIN users u ON u.user_id = o.user_id WHERE u.user_id = {70}
DELETE orders, users FROM orders JOIN users USING (user_id) WHERE users.user_id = {70}
DELETE FROM o.* USING orders AS o, users WHERE o.user_id = users.user_id AND users.user_id = {7}
UPDATE orders SET status = {9} WHERE user_id IN ({7}, {70}, {8}) ;; DELETE FROM orders WHERE id IN ({1}, {2})
UPDATE orders SET status = user_id * 2 WHERE user_id IN (7, 70)

-- Broadcast tables
INSERT INTO city VALUES ({'500000'}, {'重庆'}, NULL), ('500001', 'b', NULL) ;; UPDATE city SET timezone = {'UTC'} WHERE timezone IS NULL
DELETE FROM city WHERE code > {'2'} ORDER BY code LIMIT 2 ;; REPLACE INTO city VALUES ('110000', 'Beijing', NULL)
INSERT INTO city VALUES ('500000', 'a', NULL), ('110000', 'taken', NULL)

-- Tables with no rule
INSERT INTO settings VALUES ({'a'}, {1}), ('b', 2) ;; UPDATE settings SET value = value + 1 ;; DELETE FROM settings WHERE value IS NULL
INSERT INTO settings SELECT code, 1 FROM city
