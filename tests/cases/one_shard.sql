-- Reads that one shard can answer. Users 7, -7 and 135 share a shard, and user 70 is on the other group.

-- Every column type
SELECT * FROM users WHERE user_id = {70}
SELECT * FROM orders WHERE user_id = {7} ORDER BY id
SELECT * FROM task_record WHERE user_id = {135} ORDER BY id DESC
SELECT * FROM users WHERE user_id = {5000}

-- Aliases and quoting
SELECT o.id, o.amount AS paid FROM orders o WHERE o.user_id = {70}
SELECT users.id FROM orders AS users WHERE users.user_id = {70}
SELECT `order s`.`id` FROM `orders` `order s` WHERE `order s`.`user_id` = {70}
SELECT `a``b`.id FROM orders AS `a``b` WHERE `a``b`.user_id = 70
SELECT orders.* FROM orders WHERE orders.user_id = {7}
SELECT shop.orders.id, shop.orders.id + 1 FROM shop.orders WHERE shop.orders.user_id = {70}
SELECT shop.users.* FROM `shop` . `users` WHERE `shop`.`users`.`user_id` = 70
SELECT shop.name FROM users shop WHERE shop.user_id = 70
SELECT name FROM users WHERE USER_ID = {70}
SELECT id AS user_id FROM orders WHERE user_id = 70 HAVING user_id = 7
SELECT name 'from orders', "shop.users" FROM users WHERE user_id = 70
SELECT name AS 名字 FROM users AS 用户 WHERE 用户.user_id = 70
select`name`from`users`where`user_id`=70
SELECT name FROM(users)WHERE(user_id)=(70)
SELECT id FROM orders FORCE INDEX (by_user) WHERE user_id = {70}
SELECT id FROM orders o IGNORE KEY FOR ORDER BY (PRIMARY) WHERE user_id = 70 ORDER BY 1

-- Comments, and strings that look like SQL
/* user_id = 7 */ SELECT name FROM /* orders */ users WHERE user_id /* = 7 */ = /**/ {70} -- AND user_id = 7
SELECT name FROM users WHERE user_id = 70 # it's ; user_id = 7
SELECT name FROM users WHERE user_id = 70;
SELECT name FROM/**/users/**/WHERE/**/user_id=70
SELECT name, 5--2 FROM users WHERE user_id = 70
SELECT 'user_id = 7', 'it''s', 'a\\b', 'a\'b', "q""q", '\0\Z\%' FROM users WHERE user_id = 70
SELECT id FROM orders WHERE note <> 'x\' OR user_id = 7 -- ' AND user_id = 70
SELECT id, '?' FROM orders WHERE note <> {'where user_id = 2'} /* ? */ AND user_id = {70}
SELECT /*+ NO_INDEX_MERGE(orders) */ id FROM orders WHERE user_id = 70

-- Version comments
SELECT /*!40001 SQL_NO_CACHE */ name FROM users WHERE user_id = 70
SELECT name FROM users /*! WHERE user_id = 70 */
SELECT name FROM /*!50000 users */ WHERE user_id = /*!50000 70 */
SELECT name FROM users WHERE user_id = 70 /*!99999 + 1 */
SELECT name FROM users WHERE user_id = /*!99999 7 AND user_id = */ 70
SELECT name FROM users WHERE user_id = 70 /*!50000 + 1 */
SELECT name FROM users WHERE user_id = 70 /*M! + 1 */
SELECT name FROM users WHERE user_id = 70 /*!80000 + 1 */
SELECT name FROM users WHERE user_id = 70 /*M!999999 + 1 */

-- Spellings of a key
SELECT name FROM users WHERE {70} = user_id
SELECT name FROM users WHERE user_id = {'70'}
SELECT name FROM users WHERE user_id = "70"
SELECT name FROM users WHERE user_id = 0070
SELECT name FROM users WHERE user_id = +70
SELECT name FROM users WHERE user_id = {-70}
SELECT name FROM users WHERE user_id = - 70
SELECT name FROM users WHERE user_id = - -70
SELECT name FROM users WHERE user_id = {70.0}
SELECT name FROM users WHERE user_id = {70.5}
SELECT name FROM users WHERE user_id = 7e1
SELECT name FROM users WHERE user_id = .7e2
SELECT name FROM users WHERE user_id = {'7e1'}
SELECT name FROM users WHERE user_id = {' 70'}
SELECT name FROM users WHERE user_id = {'70 apples'}
SELECT name FROM users WHERE user_id = {'apples'}
SELECT name FROM users WHERE user_id = {''}
SELECT name FROM users WHERE user_id = '7' '0'
SELECT name FROM users WHERE user_id = _utf8mb4'70'
SELECT name FROM users WHERE user_id = N'70'
SELECT name FROM users WHERE user_id = 0x46
SELECT name FROM users WHERE user_id = x'3730'
SELECT name FROM users WHERE user_id = 0b1000110
SELECT name FROM users WHERE user_id = TRUE
SELECT name FROM users WHERE user_id = {0}
SELECT name FROM users WHERE user_id = {NULL}
SELECT name FROM users WHERE user_id <=> {70}
SELECT name FROM users WHERE user_id = {2147483653}
SELECT name FROM users WHERE user_id = {9007199254740993}
SELECT name FROM users WHERE user_id = {'9007199254740993'}
SELECT user_id FROM users WHERE user_id = 9007199254740993e0
SELECT name FROM users WHERE user_id = {9223372036854775807}
SELECT name FROM users WHERE user_id = {-9223372036854775808}
SELECT name FROM users WHERE user_id = {18446744073709551615}
SELECT name FROM users WHERE user_id = 123456789012345678901234567890123456789012
SELECT name FROM users WHERE user_id = {69} + 1
SELECT name FROM users WHERE user_id = 70 DIV 10

-- Conditions around the key
SELECT id FROM orders WHERE user_id IN ({7}, {135}, {-7}, {NULL}) ORDER BY id
SELECT id FROM orders WHERE user_id = {7} OR user_id = {135} ORDER BY id
SELECT id FROM orders WHERE (status = 0 OR status = 1) AND ((user_id = {70})) ORDER BY id
SELECT id FROM orders WHERE user_id = 70 && status >= 0 ORDER BY id
SELECT id FROM orders WHERE user_id BETWEEN {70} AND {70} ORDER BY id
SELECT id FROM orders WHERE status BETWEEN 0 AND 1 AND user_id = 70 ORDER BY id
SELECT COUNT(*) FROM orders WHERE user_id = 7 AND user_id = 70
SELECT id FROM orders WHERE (user_id, id) = ({70}, {2})
SELECT id FROM orders WHERE BINARY note <> 'cafe' AND user_id = 70

-- Conditions that only look as if they named one key
SELECT user_id FROM users WHERE user_id = 70 || user_id = 7
SELECT user_id FROM users WHERE user_id = 70 AND verified >= 0 XOR user_id = 7
SELECT user_id FROM users WHERE NOT user_id = 70
SELECT user_id FROM users WHERE user_id = 70 IS FALSE
SELECT user_id FROM users WHERE user_id = 70 = 0
SELECT user_id FROM users WHERE verified BETWEEN 0 AND user_id = 1
SELECT user_id FROM users WHERE CASE WHEN verified AND user_id = 70 AND 1 THEN 0 ELSE 1 END

-- All of a query is left to the shard
SELECT status, COUNT(*), AVG(amount), GROUP_CONCAT(id ORDER BY id SEPARATOR '; ') FROM orders WHERE user_id = {70} GROUP BY status
SELECT status, COUNT(*) FROM orders WHERE user_id = 70 GROUP BY status WITH ROLLUP
SELECT DISTINCT status FROM orders WHERE user_id = {7} ORDER BY status LIMIT {2} OFFSET {1}
SELECT id, SUM(id) OVER w FROM orders WHERE user_id = {7} WINDOW w AS (ORDER BY id ROWS 1 PRECEDING)
SELECT JSON_EXTRACT(details, '$.gift'), created_at + INTERVAL {1} DAY FROM orders WHERE user_id = {7}
SELECT TRIM(LEADING 'm' FROM name), EXTRACT(YEAR FROM created_at), SUBSTRING(name FROM 1 FOR 2) FROM users WHERE user_id = 70
SELECT CONVERT(name USING latin1), name COLLATE utf8mb4_bin, name SOUNDS LIKE 'mia' FROM users WHERE user_id = 70
SELECT id FROM orders WHERE created_at > {TIMESTAMP '2025-06-01 00:00:00.5'} AND user_id = {70}
SELECT id FROM task_record WHERE token <> {x'275c'} AND user_id = {7}
SELECT id FROM orders WHERE user_id = {70} FOR UPDATE SKIP LOCKED
SELECT id FROM orders WHERE user_id = {70} LOCK IN SHARE MODE

-- One cached plan must not carry the literals of an earlier statement
SELECT id, -id FROM orders WHERE user_id = 7 ORDER BY 1 ;; SELECT id, -id FROM orders WHERE user_id = 70 ORDER BY 2
SELECT shop.users.user_id + 1 FROM users WHERE user_id = 7 ;; SELECT shop.users.user_id + 2 FROM users WHERE user_id = 70
SELECT name FROM users WHERE user_id = {7} ;; SELECT name FROM users WHERE user_id = {'70'} ;; SELECT name FROM users WHERE user_id = {NULL}

-- Joins
SELECT u.name, o.id FROM users u JOIN orders o ON o.user_id = u.user_id WHERE u.user_id = {70} ORDER BY o.id
SELECT name, id FROM users JOIN orders USING (user_id) WHERE user_id = {70} ORDER BY id
SELECT u.name, o.id FROM users u, orders o WHERE o.user_id = {70} AND u.user_id = o.user_id ORDER BY o.id
SELECT u.name, o.id FROM users u LEFT JOIN orders o ON o.user_id = u.user_id WHERE u.user_id = {190}
SELECT u.name, o.id FROM orders o RIGHT JOIN users u ON o.user_id = u.user_id WHERE u.user_id = {190}
SELECT u.user_id, o.id FROM users u LEFT JOIN orders o ON o.user_id = u.user_id AND o.user_id = 70 WHERE u.user_id = 7
SELECT COUNT(*) FROM orders NATURAL JOIN task_record WHERE user_id = {70}
SELECT COUNT(*) FROM users u STRAIGHT_JOIN (orders o JOIN task_record t USING (user_id)) ON o.user_id = u.user_id WHERE u.user_id = 70
SELECT a.id, b.id FROM orders a CROSS JOIN orders b WHERE a.user_id = {7} AND b.user_id = {135} ORDER BY 1, 2
SELECT u.name, c.name FROM users u LEFT JOIN city c ON c.code = u.city_code WHERE u.user_id = {70}
SELECT u.name, s.value FROM users u, settings s WHERE u.user_id = {128} ORDER BY s.name

-- Subqueries, unions and common table expressions
SELECT name, (SELECT MAX(id) FROM orders o WHERE o.user_id = u.user_id) FROM users u WHERE user_id = {70}
SELECT name FROM users u WHERE user_id = {190} AND NOT EXISTS (SELECT 1 FROM orders WHERE user_id = u.user_id)
SELECT id FROM orders WHERE user_id = {70} AND amount > (SELECT AVG(amount) FROM orders WHERE user_id = {70})
SELECT name FROM users WHERE user_id = {70} AND city_code NOT IN (SELECT code FROM city WHERE timezone IS NULL)
SELECT (SELECT name FROM users WHERE user_id = {70})
SELECT EXISTS (SELECT * FROM orders WHERE user_id = {70})
SELECT MAX(n) FROM (SELECT COUNT(*) n FROM orders WHERE user_id = {70} GROUP BY status) AS orders
SELECT COUNT(*) FROM (SELECT user_id AS owner FROM orders) d WHERE owner = {70}
SELECT id FROM orders WHERE user_id = {7} UNION SELECT id FROM task_record WHERE user_id = {135} ORDER BY id
(SELECT id FROM orders WHERE user_id = 70 ORDER BY id LIMIT 1) UNION ALL (SELECT 0)
SELECT id FROM orders WHERE user_id = 70 EXCEPT SELECT id FROM task_record WHERE user_id = 70
WITH mine AS (SELECT * FROM orders WHERE user_id = {70}) SELECT COUNT(*) FROM mine a JOIN mine b ON a.id < b.id
WITH users AS (SELECT id FROM orders WHERE user_id = {70}) SELECT * FROM users ORDER BY id
WITH orders AS (SELECT id FROM orders WHERE user_id = {70}) SELECT * FROM orders ORDER BY id
WITH users (user_id) AS (SELECT 7) SELECT name FROM shop.users WHERE user_id = 70
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT i, name FROM n, users WHERE user_id = {70} ORDER BY i
SELECT j.v FROM orders o, JSON_TABLE(o.details, '$.items[*]' COLUMNS (v INT PATH '$')) j WHERE o.user_id = 70

-- Broadcast tables, tables with no rule, and no table
SELECT COUNT(*), MAX(code) FROM city
SELECT * FROM city WHERE name = {'北京'}
SELECT * FROM settings ORDER BY name
SELECT s.name, c.code FROM settings s, city c ORDER BY 1, 2
SELECT 1 + 1, NULL, 1.50, 'a' 'b' FROM DUAL
SELECT {7}, {'text'}, {NULL}
SELECT {'text'} AS v ;; SELECT {1.5} AS v

-- Errors keep their number and SQLSTATE
SELECT nothing FROM users WHERE user_id = {70}
SELECT * FROM nowhere WHERE user_id = {70}
SELECT * FROM Users WHERE user_id = 70
SELECT user_id FROM users u JOIN orders o ON o.user_id = u.user_id WHERE u.user_id = 70
SELECT (SELECT id FROM orders WHERE user_id = 70)
SELECT user_id + 1 FROM users WHERE user_id = {9223372036854775807}
SELECT name FROM users WHERE user_id = 70 AND
SELECT name FROM users WHERE (user_id = 70
SELECT 'unfinished FROM users
SELEKT 1
