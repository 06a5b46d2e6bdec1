-- Values that a UNION or a temporary table would change, and queries that only look local to a shard.
SELECT MAX(YEAR(created_at + INTERVAL 300 YEAR)) + 0 FROM orders
SELECT COUNT(*) FROM (SELECT YEAR(created_at) y FROM orders GROUP BY y HAVING y > 26) years
SELECT id, JSON_SET('{}', '$.note', note) FROM orders WHERE id < 60
SELECT id, JSON_SET('{}', '$.note', note) FROM orders ORDER BY id LIMIT 60
SELECT id, PI() * progress FROM task_record WHERE id < 40 ORDER BY id
SELECT SQRT(AVG(status + 1)) FROM orders
SELECT MIN(flags) + 0, MAX(flags) + 0 FROM task_record
SELECT COUNT(DISTINCT code) FROM (SELECT code FROM city ORDER BY RAND() LIMIT 1) one, users
SELECT COUNT(*) FROM JSON_TABLE('[1, 2, 9999]', '$[*]' COLUMNS (id INT PATH '$')) wanted NATURAL LEFT JOIN orders
SELECT (SELECT SUM(status) FROM (SELECT 1) one) FROM orders
SELECT -id id, ROW_NUMBER() OVER (ORDER BY id) FROM orders
SELECT id, 'status' FROM orders ORDER BY status, id LIMIT 9
SELECT status, id FROM orders ORDER BY +2 LIMIT 9
SELECT SUM(amount), status FROM orders WHERE status = 1
SELECT IF(status > 0, 'open', 'shut') state, COUNT(*) FROM orders GROUP BY state UNION ALL SELECT name, user_id FROM users
SELECT user_id FROM users ORDER BY RAND(1) !! seeded RAND
SELECT user_id, AVG(HOUR(spent)) FROM task_record GROUP BY user_id
SELECT COALESCE(referrer_id, 7), SUM(DISTINCT referrer_id) FROM users GROUP BY COALESCE(referrer_id, 7)
SELECT COUNT(*) FROM users u CROSS JOIN city a RIGHT JOIN city c ON c.code = u.city_code AND a.code = c.code
SELECT COUNT(*) FROM users u JOIN city c JOIN orders o ON o.user_id = u.user_id
SELECT /*+ SET_VAR(time_zone = '+05:00') */ created_at FROM users !! SET_VAR
SELECT id, FIRST_VALUE(flags) OVER (PARTITION BY user_id ORDER BY id) + 0 FROM task_record ORDER BY id
SELECT user_id, AVG(user_id DIV 2), COUNT(DISTINCT name) FROM users GROUP BY user_id ORDER BY 1
SELECT status, id FROM orders ORDER BY - -2, id DESC LIMIT 9 ;; SELECT status, id FROM orders ORDER BY + -(-(2)), id DESC LIMIT 9
SELECT -id FROM orders ORDER BY TRUE, id LIMIT 9 ;; SELECT -id FROM orders ORDER BY NOT FALSE, id LIMIT 9 ;; SELECT status, id FROM orders ORDER BY + +2 LIMIT 9
SELECT MAX(scene COLLATE utf8mb4_general_ci) = MAX(UPPER(scene)) FROM task_record WHERE scene = 'daily'
SELECT COERCIBILITY(MAX(CONCAT(status))) FROM orders
SET NAMES utf8mb4 COLLATE utf8mb4_bin ;; SELECT MAX(IF(status, 'GIFT', 'A')) = MAX(note) FROM orders WHERE note = 'gift'
SELECT COERCIBILITY(USER()) !! as a literal
SELECT COUNT(DISTINCT @@server_id) FROM orders !! differs from server to server
