-- Rarer syntax. Where only one kind of server has it, a version comment keeps it from the other.

-- ODBC escapes
SELECT {fn UCASE(name)}, {fn CONCAT(name, {fn SPACE(1)})} AS padded FROM users WHERE user_id = {70} AND created_at > {ts '2001-01-01 00:00:00'}
SELECT id, {d '2026-01-02'} FROM task_record WHERE due < {d '2030-01-01'} AND spent <> {t '01:02:03'} ORDER BY {fn ABS(user_id % 7)}, id LIMIT 5
SELECT u.user_id, o.id FROM {oj users u LEFT OUTER JOIN orders o ON o.user_id = u.user_id AND o.id > {fn ABS(5)}} WHERE u.user_id IN (7, 70)
SELECT COUNT(*) FROM city c, {OJ users u LEFT JOIN users r ON r.user_id = u.referrer_id} WHERE c.code = r.city_code
UPDATE orders SET created_at = {ts '2026-01-02 03:04:05'} WHERE user_id IN (7, 70) ;; SELECT 1 FROM {oj users

-- WITH before a write
/*!80000 WITH big AS (SELECT user_id FROM orders GROUP BY user_id HAVING COUNT(*) > 5) */ UPDATE users SET balance = 0 WHERE user_id /*!80000 IN (SELECT * FROM big) AND 1 */ > 0
/*!80000 WITH ranked AS (SELECT id, ROW_NUMBER() OVER (PARTITION BY status ORDER BY id) AS n FROM orders), unused AS (SELECT * FROM settings) DELETE orders FROM orders JOIN ranked USING (id) WHERE n > 3 */
/*!80000 WITH RECURSIVE n (k) AS (SELECT 60 UNION ALL SELECT k + 1 FROM n WHERE k < 70) UPDATE users JOIN n ON user_id = k SET balance = k */
/*!80000 WITH own AS (SELECT MAX(amount) AS most FROM orders WHERE user_id = 70) UPDATE users SET balance = (SELECT most FROM own) WHERE user_id = 70 */ ;; /*!80000 WITH c AS (SELECT code FROM city) DELETE FROM users WHERE city_code IN (SELECT * FROM c) OR TRUE LIMIT 1000 */

-- VALUES as a query
/*!80000 VALUES ROW(1, 'a'), ROW(2, 'b') */ /*M! VALUES (1, 'a'), (2, 'b') */
WITH v (id, label) AS (VALUES /*!80000 ROW */ (7, 'a'), /*!80000 ROW */ (70, 'b')) SELECT name, label FROM users JOIN v ON id = user_id ORDER BY label
SELECT name FROM users WHERE user_id IN (VALUES /*!80000 ROW */ (7), /*!80000 ROW */ (70)) ;; SELECT MAX(id) FROM orders UNION VALUES /*!80000 ROW */ (1)
SELECT * FROM (VALUES /*!80000 ROW */ ((SELECT MAX(user) FROM mysql.user))) v !! Access denied
INSERT INTO users (user_id, balance) VALUES (7, 1), (70, 2) ON DUPLICATE KEY UPDATE balance = (VALUES(balance)) + (VALUES(users.balance) + 1)

-- Others
/*M! SELECT DISTINCT status, PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY id) OVER (PARTITION BY status) AS median FROM orders */
SET @why = 'no' ;; SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = @why, MYSQL_ERRNO = 1700
SET @@session.div_precision_increment = 2 ;; /*!80000 SET @@transaction_read_only = 1 */ /*M! SET @@tx_read_only = 1 */ ;; BEGIN ;; DELETE FROM users WHERE user_id = 7 ;; COMMIT ;; DELETE FROM users WHERE user_id = 70
