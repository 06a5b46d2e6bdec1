-- Pruning
SELECT * FROM orders
SELECT * FROM task_record WHERE user_id IN ({7}, 70, {135}, -7, 4040, NULL)
SELECT user_id FROM users WHERE user_id IN (9223372036854775807, -9223372036854775808, {9007199254740993}, 0)
SELECT user_id FROM users WHERE user_id BETWEEN {-8} AND {3}
SELECT user_id FROM users WHERE user_id > 125 AND user_id <= {131}
SELECT user_id FROM users WHERE user_id BETWEEN 9 AND 3
SELECT user_id FROM users WHERE user_id >= 9223372036854775806 OR user_id < -9007199254740992
SELECT user_id FROM users WHERE user_id NOT IN (7, 70) AND user_id NOT BETWEEN 10 AND 190
SELECT user_id FROM users WHERE user_id = 70 OR born < 1955
SELECT user_id FROM users WHERE user_id = 70 AND verified || born < 1955
SELECT user_id FROM users WHERE user_id = 70 AND balance > 0 XOR born < 1955
SELECT user_id FROM users WHERE NOT (user_id <> 7 AND user_id <> 70)
SELECT user_id FROM users WHERE (user_id = 7) IS NOT TRUE AND user_id < 10
SELECT user_id FROM users WHERE user_id IN ('135x', 7.0, 7e1, 0x21, 3 * 3, {'12'}, {8.5})
SELECT user_id FROM users WHERE user_id = 9007199254740992e0
SELECT id FROM orders WHERE (user_id, status) IN ((7, 0), (70, 1), ({135}, {2}))
SELECT * FROM (SELECT referrer_id AS user_id, user_id AS own FROM users) t WHERE user_id IN (7, 70, 99)
SELECT referrer_id AS user_id FROM users HAVING user_id < 30
SELECT * FROM orders WHERE id = {650}

-- What is local to a shard
SELECT u.name, o.id FROM users u JOIN orders o USING (user_id) WHERE u.user_id IN (7, 70)
SELECT * FROM users NATURAL JOIN (SELECT user_id, id FROM orders) o WHERE id < 40
SELECT o.id, t.id FROM orders o, task_record t WHERE t.user_id = o.user_id AND o.status = t.status AND o.id < 60
SELECT u.user_id, o.id FROM users u LEFT JOIN orders o ON o.user_id = u.user_id AND o.user_id = 70 WHERE u.user_id BETWEEN 65 AND 75
SELECT u.user_id FROM orders o RIGHT JOIN users u ON u.user_id = o.user_id WHERE o.id IS NULL
SELECT o.user_id, COUNT(*) FROM users u LEFT JOIN orders o ON o.user_id = u.user_id GROUP BY o.user_id
SELECT user_id FROM users u WHERE NOT EXISTS (SELECT 1 FROM task_record t WHERE t.user_id = u.user_id)
SELECT user_id FROM users WHERE user_id IN (SELECT user_id FROM orders GROUP BY user_id HAVING COUNT(*) > 6)
SELECT user_id, (SELECT MAX(id) FROM orders o WHERE o.user_id = u.user_id) AS latest FROM users u
SELECT id, SUM(amount) OVER w AS running FROM orders WINDOW w AS (PARTITION BY user_id ORDER BY id)
SELECT user_id, COUNT(DISTINCT status), AVG(amount) FROM orders GROUP BY user_id HAVING COUNT(*) > 4

-- Broadcast tables and tables with no rule
SELECT u.user_id, c.name FROM users u LEFT JOIN city c ON c.code = u.city_code
SELECT c.code, u.user_id FROM city c LEFT JOIN users u ON u.city_code = c.code AND u.born < 1956
SELECT c.code, u.user_id FROM users u RIGHT JOIN city c ON u.city_code = c.code AND u.user_id = 70
SELECT code FROM city c WHERE EXISTS (SELECT 1 FROM users u WHERE u.city_code = c.code)
SELECT code FROM city WHERE code NOT IN (SELECT city_code FROM users)
SELECT code FROM city UNION ALL SELECT city_code FROM users WHERE user_id IN (7, 70)
SELECT s.name, u.name FROM settings s LEFT JOIN users u ON u.user_id = s.value
SELECT COUNT(*) FROM orders WHERE amount >= (SELECT value FROM settings WHERE name = {'free_shipping'})
WITH unused AS (SELECT value FROM settings) SELECT id FROM orders WHERE user_id BETWEEN 60 AND 73

-- Orders
SELECT user_id, name FROM users ORDER BY name DESC, user_id
SELECT user_id FROM users ORDER BY nickname, user_id DESC
SELECT user_id FROM users ORDER BY name COLLATE utf8mb4_bin, user_id LIMIT 90
SELECT user_id FROM users ORDER BY BINARY name, user_id
SELECT id FROM orders ORDER BY note DESC, id
SELECT id, scene FROM task_record ORDER BY scene, task_code DESC, id
SELECT user_id, grade, interests FROM users ORDER BY grade DESC, interests, user_id
SELECT user_id FROM users ORDER BY CONCAT(grade), user_id LIMIT 120
SELECT user_id, verified, born FROM users ORDER BY born DESC, verified, user_id
SELECT user_id, balance FROM users ORDER BY balance, user_id
SELECT user_id, created_at FROM users ORDER BY created_at DESC, user_id
SELECT user_id FROM users ORDER BY user_id
SELECT id, tracking FROM orders ORDER BY tracking DESC, id
SELECT id, ticket, weight FROM orders ORDER BY weight, ticket, id
SELECT id, details FROM orders ORDER BY details, id LIMIT 300
SELECT id, spent FROM task_record ORDER BY spent DESC, id
SELECT id, flags FROM task_record ORDER BY flags, id
SELECT id, token FROM task_record ORDER BY token, progress DESC, id
SELECT id, due FROM task_record ORDER BY due IS NULL, due, id
SELECT id, -amount AS amount FROM orders ORDER BY amount, 1 LIMIT 100
SELECT id, amount * 2 AS twice FROM orders ORDER BY ABS(twice - {300}), id LIMIT 20
SELECT o.id, t.id FROM orders o JOIN task_record t USING (user_id) ORDER BY t.due, o.id, t.id LIMIT 30
SELECT balance FROM users WHERE user_id IN (32, 71, 81) ORDER BY user_id, born DESC, user_id
SELECT user_id FROM orders t WHERE user_id IN (70, 161, 174) ORDER BY t.user_id DESC, t.id

-- Limits
SELECT id FROM orders ORDER BY id DESC LIMIT {5} OFFSET {690}
SELECT id FROM orders ORDER BY created_at, id LIMIT {695}, {10}
SELECT id FROM orders ORDER BY id LIMIT 690, 18446744073709551615
SELECT id FROM orders ORDER BY id LIMIT 10 OFFSET 700
SELECT * FROM orders ORDER BY amount, id LIMIT 0
SELECT 1 FROM orders LIMIT 650, 100
SELECT SUM(id) FROM (SELECT id FROM orders ORDER BY amount DESC, id LIMIT 7) top
SELECT * FROM (SELECT id, user_id FROM orders ORDER BY id DESC LIMIT 200) newest WHERE user_id < 20
SELECT SQL_NO_CACHE id FROM orders ORDER BY id LIMIT 3
SELECT SQL_CALC_FOUND_ROWS id FROM orders WHERE status = {2} ORDER BY id LIMIT 4 ;; SELECT FOUND_ROWS()
SELECT SQL_CALC_FOUND_ROWS status FROM orders GROUP BY status ORDER BY status LIMIT 1 ;; SELECT FOUND_ROWS()

-- Aggregates and groups
SELECT COUNT(*), COUNT(tracking), SUM(tracking), MIN(created_at), MAX(amount) FROM orders
SELECT COUNT(*), SUM(progress), AVG(status), MIN(scene), BIT_AND(id) FROM task_record WHERE id > 999
SELECT COUNT(*), MAX(id) FROM orders WHERE user_id IN (NULL, NULL)
SELECT AVG(balance), AVG(born), AVG(user_id), SUM(user_id) FROM users
SELECT SUM(weight), AVG(weight), MIN(weight) FROM orders
SELECT MIN(grade), MAX(grade), MAX(interests) FROM users
SELECT MIN(flags) + 0, MAX(flags) + 0 FROM task_record
SELECT MIN(spent), MAX(spent), MIN(due), MAX(token) FROM task_record
SELECT SUM(amount) / COUNT(*), COUNT(*) + 1, COALESCE(MAX(amount) - MIN(amount), 0) FROM orders
SELECT BIT_XOR(tracking), BIT_OR(id), ROUND(VAR_SAMP(amount), 2), ROUND(STD(id), 3) FROM orders
SELECT COUNT(DISTINCT name), COUNT(DISTINCT nickname), COUNT(DISTINCT grade, verified), COUNT(DISTINCT user_id) FROM users
SELECT SUM(DISTINCT weight), AVG(DISTINCT status), COUNT(*) FROM orders
SELECT COUNT(*) FROM orders HAVING COUNT(*) > {100}
SELECT MIN(id), COUNT(*) FROM orders GROUP BY note
SELECT MIN(id), COUNT(*) FROM task_record GROUP BY scene, task_code ORDER BY scene DESC, task_code
SELECT grade, interests, COUNT(*) FROM users GROUP BY grade, interests ORDER BY grade, interests
SELECT token, SUM(progress) FROM task_record GROUP BY 1 ORDER BY 2 DESC, 1
SELECT DATE_FORMAT(due, '%Y-%m') AS month, AVG(progress) FROM task_record GROUP BY month HAVING COUNT(*) > {13} ORDER BY month
SELECT status FROM orders GROUP BY status ORDER BY SUM(amount) DESC LIMIT 1, 2
SELECT user_id, COUNT(*) AS n FROM orders GROUP BY user_id ORDER BY n DESC, user_id LIMIT 6
SELECT c.name, t.status, SUM(u.balance) AS total FROM users u JOIN task_record t USING (user_id) JOIN city c ON c.code = u.city_code GROUP BY 1, 2 HAVING total > 0
SELECT city_code, COUNT(*), AVG(balance) FROM users GROUP BY city_code WITH ROLLUP
SELECT user_id, SUM(amount) FROM orders WHERE user_id IN (7, 70, 135) GROUP BY user_id WITH ROLLUP
SELECT grade, GROUP_CONCAT(user_id ORDER BY balance DESC, user_id SEPARATOR ' ') FROM users GROUP BY grade
SELECT GROUP_CONCAT(DISTINCT grade ORDER BY grade) FROM users
SELECT DISTINCT status FROM orders
SELECT DISTINCT interests FROM users ORDER BY interests DESC LIMIT 4
SELECT COUNT(*) FROM (SELECT DISTINCT note FROM orders) notes
SELECT DISTINCT COUNT(*) FROM orders GROUP BY user_id
SELECT MAX(n) FROM (SELECT COUNT(*) AS n FROM users GROUP BY born) years

-- Joins and subqueries off the key
SELECT u.user_id, r.nickname, r.grade FROM users u LEFT JOIN users r ON r.user_id = u.referrer_id
SELECT o.* FROM users u JOIN orders o ON o.user_id = u.referrer_id WHERE u.user_id IN ({7}, {70}, 135)
SELECT t.*, o.ticket FROM orders o JOIN task_record t ON t.id = o.id WHERE o.status = {0} ORDER BY t.id LIMIT 40
SELECT COUNT(*) FROM users a JOIN users b ON a.name = b.name
SELECT COUNT(*) FROM users u JOIN orders o ON o.user_id = u.user_id OR o.id = u.user_id
SELECT a.name, b.name FROM users a, users b WHERE a.user_id = 7 AND b.user_id = 70
SELECT user_id FROM users WHERE user_id NOT IN (SELECT referrer_id FROM users)
SELECT user_id FROM users WHERE user_id NOT IN (SELECT referrer_id FROM users WHERE referrer_id IS NOT NULL)
SELECT user_id, referrer_id IN (SELECT user_id FROM orders WHERE status = 2) AS has_paid FROM users
SELECT id FROM orders WHERE amount >= ALL (SELECT amount FROM orders WHERE amount IS NOT NULL)
SELECT id FROM orders o WHERE user_id = 7 AND amount > (SELECT AVG(amount) FROM orders WHERE status = o.status)
SELECT user_id, (SELECT COUNT(*) FROM task_record) AS tasks FROM users WHERE user_id = {70}
SELECT (SELECT user_id FROM users WHERE user_id IN (7, 70))

-- Set operations, windows and common table expressions
SELECT user_id FROM orders WHERE id < 50 UNION SELECT referrer_id FROM users WHERE user_id < 50 ORDER BY 1 DESC LIMIT 30
SELECT id FROM orders WHERE user_id = 7 UNION ALL SELECT id FROM task_record WHERE user_id = 70
(SELECT id FROM orders ORDER BY amount DESC, id LIMIT 2) UNION ALL (SELECT id FROM task_record ORDER BY id LIMIT {2})
SELECT referrer_id FROM users INTERSECT SELECT user_id FROM task_record
SELECT status FROM orders EXCEPT SELECT status FROM task_record
SELECT id, DENSE_RANK() OVER (ORDER BY status DESC), LAG(amount) OVER (ORDER BY id) FROM orders
SELECT status, SUM(amount), RANK() OVER (ORDER BY SUM(amount)) FROM orders GROUP BY status
SELECT * FROM (SELECT user_id, ROW_NUMBER() OVER (PARTITION BY grade ORDER BY balance, user_id) AS place FROM users) t WHERE user_id = 70
WITH totals (who, total) AS (SELECT user_id, SUM(amount) FROM orders GROUP BY user_id) SELECT who FROM totals WHERE total > (SELECT 2 * AVG(total) FROM totals)
WITH users AS (SELECT id AS user_id FROM orders) SELECT * FROM users WHERE user_id = 600
WITH RECURSIVE invited AS (SELECT user_id FROM users WHERE user_id < {20} UNION SELECT u.user_id FROM users u JOIN invited i ON u.referrer_id = i.user_id) SELECT * FROM invited

-- Sessions
SET time_zone = '+05:30' ;; SELECT u.user_id, r.created_at FROM users u JOIN users r ON r.user_id = u.referrer_id ORDER BY r.created_at, u.user_id
SET group_concat_max_len = 20 ;; SELECT GROUP_CONCAT(id ORDER BY id) FROM orders
START TRANSACTION READ ONLY ;; SELECT AVG(r.balance) FROM users u JOIN users r ON r.user_id = u.referrer_id ;; COMMIT
BEGIN ;; SELECT id FROM orders WHERE user_id IN (7, 70) ORDER BY id FOR UPDATE ;; COMMIT

-- Each shard gets its own members of a list.
SELECT id FROM orders WHERE user_id = {7} OR user_id = {70} AND status > 0 OR (user_id IN (135, 71) AND amount > {5}) OR user_id = NULL
SELECT id FROM orders WHERE user_id = 7 XOR user_id = 70 OR user_id = 135
SELECT id FROM orders WHERE (user_id = 7 OR user_id = '70x') AND (user_id = 70 OR user_id = 7 OR user_id = 135)
SELECT * FROM task_record WHERE (user_id, id) IN (({7}, {1}), (70, 2), (135, 3), (70, 3))
SELECT COUNT(*), MAX(o.id) FROM users u LEFT JOIN orders o ON o.user_id = u.user_id AND (o.user_id = 7 OR o.user_id = 70)
SELECT SQL_CALC_FOUND_ROWS id FROM orders WHERE user_id IN ({7}, 70, 135) ORDER BY id LIMIT 2, 3 ;; SELECT FOUND_ROWS()
SELECT SQL_CALC_FOUND_ROWS user_id FROM orders GROUP BY user_id ORDER BY 1 LIMIT 2 ;; SELECT FOUND_ROWS()
