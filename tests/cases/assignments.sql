-- Statements that set variables. Users 7 and 70 are on different groups.

-- INTO
SELECT balance, name INTO @b, @n FROM users WHERE user_id = {7} ;; SELECT @b, @n, balance > @b FROM users WHERE user_id = 70
SELECT COUNT(*), SUM(amount), MAX(note) FROM orders WHERE status > {0} INTO @c, @s, @m ;; SELECT @c, @s, @m, COLLATION(@m)
SELECT id, weight, created_at INTO @i, @w, @t FROM orders ORDER BY amount DESC, id LIMIT 1 ;; SELECT @i, @w, @t FROM users WHERE user_id = 70
SELECT u.name INTO @n FROM users u JOIN users r ON r.referrer_id = u.user_id ORDER BY r.user_id LIMIT 1 ;; SELECT @n
SET @n = 'kept' ;; SELECT name INTO @n FROM users WHERE user_id IN (1007, 1070) ;; SELECT @n, @@warning_count ;; SELECT name INTO @n FROM users WHERE user_id = 1007 ;; SELECT @n
SELECT name INTO @n FROM users WHERE user_id IN (7, 70) ;; SELECT name, balance INTO @n FROM users WHERE user_id = 7 ;; SELECT name INTO n FROM users WHERE user_id = 7 !! syntax
BEGIN ;; SELECT SUM(balance) INTO @s FROM users WHERE user_id IN (7, 70) FOR UPDATE ;; ROLLBACK ;; SELECT @s
SELECT MAX(id) FROM orders UNION SELECT MAX(id) FROM orders INTO @m ;; SELECT @m ;; SELECT 1 + 1 INTO @two ;; SELECT @two FROM users WHERE user_id = 70
SELECT SUM(status) INTO @s FROM orders ;; SELECT @s - CAST(10000 AS UNSIGNED) < 0 AS is_decimal, ROUND(@s / 7, 6) + 0e0 AS exact FROM users WHERE user_id = 70

-- SET with subqueries
SET @n = (SELECT name FROM users WHERE user_id = {70}), @one = 1 ;; SELECT @n, @one FROM users WHERE user_id = 7
SET @a = (SELECT MAX(amount) FROM orders) - (SELECT MIN(balance) FROM users), @c = EXISTS (SELECT 1 FROM city) ;; SELECT @a, @c
SET @a = 1 ;; SET @a = (SELECT user_id FROM users) ;; SELECT @a ;; SET @a = (SELECT user_id FROM users WHERE user_id IN (1007, 1070)) ;; SELECT @a IS NULL
SET @a = @b := 5 ;; SELECT @a, @b FROM users WHERE user_id = 70 ;; SET time_zone = (SELECT MAX(timezone) FROM city) !! set a user variable first

-- :=
SELECT @a := balance FROM users WHERE user_id = {7} ;; SELECT @a FROM users WHERE user_id = 70
SELECT @m := MAX(id), @c := COUNT(*) FROM orders ;; SELECT @m, @c FROM users WHERE user_id = 70
SET @n = 0 ;; SELECT user_id, @n := @n + 1 AS number FROM users WHERE user_id BETWEEN 60 AND 70 ORDER BY user_id ;; SELECT @n
SELECT user_id, (@n := @n + 1) + 0e0 AS number FROM users, (SELECT @n := 0) AS start WHERE user_id IN (7, 8, 70) ORDER BY user_id ;; SELECT @n + 0e0
SET @n = 0 ;; SELECT COUNT(*) FROM users WHERE (@n := @n + 1) > 5 ;; SELECT @n
SET @n = 0 ;; SELECT user_id, x FROM users, (SELECT @n := @n + 1 AS x) AS once WHERE user_id IN (7, 70) ;; SELECT @n
SELECT user_id FROM users WHERE user_id = 7 AND @a := 0 OR user_id = 70
UPDATE users SET balance = (@b := balance + 1) WHERE user_id = {70} ;; SELECT @b FROM users WHERE user_id = 7 ;; UPDATE users SET balance := 1 WHERE user_id = 7
SET @n = 0 ;; UPDATE users SET balance = (@n := @n + 1) WHERE user_id BETWEEN 60 AND 70 ORDER BY user_id ;; SELECT @n
SET @n = 0 ;; UPDATE city SET timezone = (@n := @n + 1) ORDER BY code ;; SELECT @n
SET @n = 1000 ;; INSERT INTO users (user_id) VALUES (@n := @n + 7), (@n := @n + 63) ;; SELECT @n

-- DO
DO 1, SLEEP(0) ;; DO @a := {5} ;; SELECT @a FROM users WHERE user_id = 70 ;; DO @a := (SELECT COUNT(*) FROM orders) ;; SELECT @a ;; DO nothing

-- LAST_INSERT_ID with a value
SELECT LAST_INSERT_ID({42}) ;; SELECT LAST_INSERT_ID() FROM users WHERE user_id = 70 ;; SELECT LAST_INSERT_ID(LAST_INSERT_ID() + 1) FROM users WHERE user_id = 7 ;; SELECT @@last_insert_id
UPDATE settings SET value = LAST_INSERT_ID(value + 1) WHERE name = {'free_shipping'} ;; SELECT LAST_INSERT_ID() ;; UPDATE settings SET value = LAST_INSERT_ID(1) WHERE name = 'none' ;; SELECT LAST_INSERT_ID()
UPDATE orders SET status = LAST_INSERT_ID(77) WHERE id = {5} ;; SELECT LAST_INSERT_ID() ;; SELECT LAST_INSERT_ID(MAX(id)) FROM orders ;; SELECT LAST_INSERT_ID()
CREATE TABLE scratch (id INT AUTO_INCREMENT PRIMARY KEY, user_id INT, n INT, UNIQUE (user_id)) ;; INSERT INTO scratch VALUES (50, 70, 0) ;; INSERT INTO scratch (user_id, n) VALUES ({70}, 0) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id), n = n + 1 ;; SELECT LAST_INSERT_ID() ;; DO LAST_INSERT_ID(0) ;; INSERT INTO scratch (user_id) VALUES ({70}) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id) ;; SELECT LAST_INSERT_ID()
CREATE TABLE scratch (id INT AUTO_INCREMENT PRIMARY KEY, user_id INT, n INT, UNIQUE (user_id)) ;; INSERT INTO scratch VALUES (50, 70, 0), (60, 7, 0) ;; INSERT INTO scratch (user_id) VALUES ({70}), (7) ON DUPLICATE KEY UPDATE n = n + 1, scratch.id = LAST_INSERT_ID(scratch.id) ;; SELECT LAST_INSERT_ID() ;; INSERT INTO scratch VALUES (50, 70, 0), (80, 8, 0) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id) !! one by one

-- Named locks
SELECT GET_LOCK('assigned', 5) INTO @got ;; SET @free = IS_FREE_LOCK('assigned') ;; SELECT @got, @free, IS_USED_LOCK('assigned') = CONNECTION_ID() AS mine, IS_USED_LOCK('other') IS NULL ;; DO RELEASE_LOCK('assigned') ;; SELECT @got := GET_LOCK('assigned', 5) ;; SELECT RELEASE_ALL_LOCKS()
SELECT GET_LOCK('at once', 5), IS_USED_LOCK('at once') = CONNECTION_ID() AS mine ;; DO RELEASE_LOCK('at once')

-- As migration scripts do
SET @sql = IF((SELECT COUNT(*) FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'users' AND column_name = 'born') > 0, 'SELECT 1', 'SELECT 2') ;; PREPARE s FROM @sql ;; EXECUTE s ;; SELECT COUNT(*) INTO @n FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'city' AND table_rows >= 0 ;; SELECT @n
