-- For the layout with several tables a shard. Users 7 and 135 share a shard, and not a table.

-- Logical names, wherever they may stand
SELECT orders.id, shop.orders.status, orders.amount + 1, orders.* FROM orders WHERE orders.user_id = {135} ORDER BY orders.id
SELECT o.id FROM shop.orders o FORCE INDEX (by_user) WHERE o.user_id = {135} ORDER BY 1
SELECT orders.id FROM orders USE INDEX (by_user) WHERE user_id IN ({7}, {135}, {70}) ORDER BY orders.id
SELECT orders.name FROM users AS orders WHERE orders.user_id = {135}
SELECT * FROM `orders` WHERE user_id = {135} AND id IN (SELECT MAX(orders.id) FROM orders WHERE user_id = {135})
WITH orders AS (SELECT user_id FROM users WHERE user_id = {7}) SELECT orders.user_id FROM orders
BEGIN ;; SELECT id FROM orders WHERE user_id = {135} ORDER BY id FOR UPDATE ;; COMMIT
SELECT nope FROM orders WHERE user_id = {135}
SELECT orders.nope FROM orders
SELECT * FROM o_0101 !! o_0101 is a physical table of orders
DROP TABLE task_record_1 !! task_record_1 is a physical table of task_record
CREATE TABLE USERS_0 (id INT) !! is a physical table of users

-- Joins of tables that are split alike, and of those that are not
SELECT u.name, o.id FROM users u JOIN orders o USING (user_id) WHERE u.user_id = {135} ORDER BY o.id
SELECT u.user_id, o.id FROM users u LEFT JOIN orders o USING (user_id) ORDER BY 1, 2
SELECT user_id, (SELECT COUNT(*) FROM orders WHERE orders.user_id = users.user_id) FROM users ORDER BY 1
SELECT o.id, t.id FROM orders o JOIN task_record t USING (user_id) ORDER BY 1, 2 LIMIT 300
SELECT user_id FROM users UNION ALL SELECT user_id FROM orders
SELECT user_id FROM task_record UNION ALL SELECT user_id FROM orders
SELECT COUNT(*) FROM orders a, orders b WHERE a.user_id = {7} AND b.user_id = {135}
SELECT COUNT(*), MIN(id) FROM orders WHERE user_id BETWEEN {120} AND {140}
SELECT c.name, COUNT(*) FROM orders o JOIN users u USING (user_id) JOIN city c ON c.code = u.city_code GROUP BY c.code, c.name

-- Writes, whose table cannot always have an alias
INSERT INTO orders (id, user_id) VALUES (9001, {7}), (9002, {135}), (9003, {263}), (9004, {391})
INSERT INTO orders (orders.id, shop.orders.user_id) VALUES (9001, {135})
INSERT INTO task_record (id, user_id) VALUES (9001, 135) ;; INSERT INTO task_record (id, user_id) VALUES (9001, 135)
INSERT INTO task_record (id, user_id) VALUES (9001, 135), (9001, 7), (9001, 135) ON DUPLICATE KEY UPDATE task_record.status = task_record.status + 1
INSERT INTO task_record (id, user_id) VALUES (9001, 130 + 5), (9001, 135) ON DUPLICATE KEY UPDATE status = task_record.status + 1
INSERT INTO orders (id, user_id) SELECT user_id + 9000, user_id FROM users WHERE user_id BETWEEN 1 AND 200
INSERT INTO orders (id, user_id) SELECT orders.id + 9000, orders.user_id FROM orders WHERE orders.status = 1
INSERT INTO task_record (id, user_id) SELECT id + 9000, user_id FROM orders
UPDATE orders SET orders.status = 9 WHERE orders.user_id IN ({7}, {135})
UPDATE orders SET user_id = {135} WHERE user_id = {7}
UPDATE orders SET user_id = {391} WHERE user_id = {7}
UPDATE orders SET orders.user_id = orders.user_id + 128 WHERE orders.id < 50 AND user_id BETWEEN 0 AND 200
UPDATE users JOIN orders USING (user_id) SET users.verified = 1, orders.status = 9 WHERE orders.id < 100
UPDATE users SET balance = (SELECT COUNT(*) FROM orders WHERE orders.user_id = users.user_id)
DELETE FROM orders WHERE orders.user_id = {135} AND shop.orders.status < 2
DELETE FROM orders WHERE orders.status = 1 ORDER BY orders.id LIMIT 7
DELETE FROM orders WHERE NOT EXISTS (SELECT 1 FROM task_record WHERE task_record.user_id = orders.user_id)
DELETE FROM orders WHERE EXISTS (SELECT 1 FROM task_record WHERE task_record.id = orders.id AND task_record.status = 1)
DELETE FROM orders WHERE EXISTS (SELECT 1 FROM users AS orders WHERE orders.user_id = 7) AND orders.id < 9
DELETE orders FROM orders JOIN users USING (user_id) WHERE users.grade = 'gold'
DELETE FROM shop.orders, users USING orders JOIN users USING (user_id) WHERE user_id = {135}
LOAD DATA LOCAL INFILE 'orders' INTO TABLE orders (id, orders.user_id) <<< 9001\t7\n9002\t135\n9003\t263\n9004\t70\n

-- A pinned session sees all tables of its shard
USE `shop:7` == DO 0 ;; SELECT id FROM orders ORDER BY id LIMIT 3, 1000 == SELECT id FROM orders WHERE user_id % 128 IN (7, -7) ORDER BY id LIMIT 3, 1000
USE `shop:7` == DO 0 ;; SELECT COUNT(*) FROM users LEFT JOIN orders USING (user_id) == SELECT COUNT(*) FROM users LEFT JOIN orders USING (user_id) WHERE user_id % 128 IN (7, -7)
USE `shop:7` == DO 0 ;; UPDATE orders SET status = 9 == UPDATE orders SET status = 9 WHERE user_id % 128 IN (7, -7)
USE `shop:7` == DO 0 ;; DELETE FROM orders ORDER BY id LIMIT 3 == DELETE FROM orders WHERE user_id % 128 IN (7, -7) ORDER BY id LIMIT 3
USE `shop:7` == DO 0 ;; INSERT INTO orders (id, user_id) VALUES (9001, 7), (9002, 135) ;; UPDATE orders SET user_id = 263 WHERE id = 9001
USE `shop:7` == DO 0 ;; INSERT INTO orders (id, user_id) VALUES (9001, 7), (9002, 8) !! a row belongs on shard 8
USE `shop:7` == DO 0 ;; SELECT id FROM orders WHERE user_id = {70} == SELECT id FROM orders WHERE FALSE
