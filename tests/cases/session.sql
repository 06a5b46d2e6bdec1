-- A session's state follows it to whichever server answers. Users 7 and 70 are on different groups.

-- What drivers send on connecting
SELECT @@version_comment LIMIT 1 ;; SELECT VERSION(), @@max_allowed_packet, @@session.auto_increment_increment, @@lower_case_table_names
SELECT @@character_set_client, @@character_set_connection, @@character_set_results, @@collation_connection, @@sql_mode, @@time_zone
SHOW VARIABLES LIKE 'max_allowed_packet' ;; SHOW SESSION VARIABLES WHERE Variable_name IN ('sql_mode', 'wait_timeout')
SET NAMES utf8mb4 COLLATE utf8mb4_bin, autocommit = 1, sql_auto_is_null = 0 ;; SELECT 'a' = 'A' FROM users WHERE user_id = 70
SET character_set_results = NULL ;; SELECT scene FROM task_record WHERE user_id = 70
/*!40101 SET @saved = @@sql_mode, sql_mode = 'NO_AUTO_VALUE_ON_ZERO' */ ;; SELECT @@sql_mode ;; /*!40101 SET sql_mode = @saved */ ;; SELECT @@sql_mode
/* nothing but a comment */
SELECT DATABASE(), SCHEMA() ;; USE shop ;; SELECT DATABASE() FROM users WHERE user_id = 70

-- System variables
SET time_zone = {'+08:00'} ;; SELECT created_at FROM users WHERE user_id = 7 ;; SELECT created_at FROM users WHERE user_id = 70 ;; SET time_zone = DEFAULT ;; SELECT created_at FROM users WHERE user_id = 70
SET SESSION group_concat_max_len = 4, div_precision_increment = 1 ;; SELECT GROUP_CONCAT(id ORDER BY id), 1 / 3 FROM orders WHERE user_id = 70
SET sql_select_limit = 2 ;; SELECT id FROM orders WHERE user_id = 70 ORDER BY id ;; SET sql_select_limit = DEFAULT ;; SELECT id FROM orders WHERE user_id = 70
SET NAMES latin1 ;; SELECT scene FROM task_record WHERE user_id = 70 ;; SELECT name FROM city
SET time_zone = 'nowhere' ;; SET no_such_variable = 1 ;; SET @a = 1, time_zone = 'nowhere' ;; SELECT @@time_zone
SET autocommit = 0 ;; SHOW VARIABLES LIKE 'autocommit'
BEGIN ;; SELECT 1 FROM users WHERE user_id IN (7, 70) ;; SET time_zone = '-03:00' ;; SELECT @@time_zone FROM users WHERE user_id = 70 ;; ROLLBACK ;; SELECT @@time_zone
SET collation_server = latin1_bin ;; SET character_set_server = gbk ;; SET sql_big_selects = 0 ;; SET max_join_size = DEFAULT ;; SELECT @@collation_server, @@sql_big_selects FROM users WHERE user_id = 70
SET profiling = 0, completion_type = 0, default_storage_engine = DEFAULT, sql_log_bin = 1

-- SQL modes that change how a statement is read
SET sql_mode = 'ANSI_QUOTES' ;; SELECT "name" FROM "users" WHERE "user_id" = 70 ;; SELECT user_id FROM users WHERE user_id = "user_id"
SET sql_mode = 'NO_BACKSLASH_ESCAPES' ;; SELECT 'a\' FROM users WHERE user_id = 70 AND name <> '\'
SET sql_mode = 'PIPES_AS_CONCAT' ;; SELECT name FROM users WHERE user_id = 7 || 0
SET sql_mode = 'HIGH_NOT_PRECEDENCE' ;; SELECT user_id FROM users WHERE NOT user_id = 1

-- User variables keep their value and type
SET @i = {7}, @d = 1.50, @f = 1e0 / 3, @u = 18446744073709551615, @s = {'it''s \\ 新'}, @b = x'00ff' ;; SELECT @i, @d, @f, @u, @s, @b FROM users WHERE user_id = 70
SET @a = 1 ;; SET @A := @a + 1 ;; SELECT @`a` FROM users WHERE user_id = 70 ;; SET @a = NULL ;; SELECT @a IS NULL, @never IS NULL
SET @a = 1 ;; SELECT @a FROM users WHERE user_id = {70} ;; SET @a = 'text' ;; SELECT @a AS later FROM users WHERE user_id = {70}
SET @who = 70 ;; SELECT name FROM users WHERE user_id = @who
SET @n = 'x' ;; UPDATE users SET name = @n WHERE user_id IN (7, 70)

-- What the last statement left
UPDATE orders SET status = 9 WHERE user_id IN (7, 70) ;; SELECT ROW_COUNT() ;; SELECT ROW_COUNT(), LAST_INSERT_ID()
SELECT id FROM orders WHERE user_id = 70 LIMIT 0 ;; SELECT FOUND_ROWS()
SELECT SQL_CALC_FOUND_ROWS id FROM orders WHERE user_id = 70 ORDER BY id LIMIT 2 ;; SELECT FOUND_ROWS()
-- These share a packet, as MySQL's refusal to prepare SHOW WARNINGS would itself replace the warnings.
SELECT CAST('1x' AS SIGNED) FROM users WHERE user_id = 70; SHOW WARNINGS; SHOW ERRORS; SHOW WARNINGS; SELECT name FROM users WHERE user_id = 7; SHOW WARNINGS

-- Several statements in one packet
SELECT name FROM users WHERE user_id = 7; SET @a = ';'; SELECT name, @a FROM users WHERE user_id = 70
DELETE FROM users WHERE user_id = 7; SELECT * FROM nowhere; DELETE FROM users WHERE user_id = 70
SET @kind = 1 ;; SELECT @kind FROM users WHERE user_id = 7 ;; SET @other = 2 ;; SELECT @kind FROM users WHERE user_id = 7
SET @kind = 'one' ;; SELECT @kind FROM users WHERE user_id = 7

-- Variables that Rhumb keeps to itself
SET wait_timeout = 77 ;; SELECT @@wait_timeout, @@global.wait_timeout ;; SHOW VARIABLES LIKE 'wait_timeout' ;; SELECT user_id, @@session.wait_timeout FROM users WHERE user_id IN (7, 70) ;; SET @old = @@wait_timeout, wait_timeout = 0 + 99 ;; SELECT @old, @@wait_timeout
SELECT @@wait_timeout ;; SHOW VARIABLES LIKE 'wait_timeout'
SET @old = @@autocommit, autocommit = {0} ;; SELECT @@autocommit ;; SET autocommit = @old ;; SELECT @@autocommit ;; SET autocommit = {'off'} ;; SELECT @@autocommit ;; SET autocommit = 1 + 1
SET timestamp = 1234567890.5 ;; SELECT NOW(1) FROM users WHERE user_id IN (7, 70) ;; SET timestamp = 0 ;; SELECT YEAR(NOW()) > 2020 AS runs FROM users WHERE user_id = 7
SET last_insert_id = 9 ;; SELECT LAST_INSERT_ID(), @@identity FROM users WHERE user_id = 70

-- Warnings
SELECT 1 / 0, CAST('x' AS SIGNED) FROM users WHERE user_id = 70; SHOW COUNT(*) WARNINGS; SHOW WARNINGS LIMIT 1, 1; SHOW COUNT(*) ERRORS; SHOW WARNINGS LIMIT 1; SELECT 1; SHOW WARNINGS; COMMIT; SHOW COUNT(*) WARNINGS

-- PREPARE as SQL
PREPARE s FROM 'SELECT name, ?, ? + user_id FROM users WHERE user_id = ?' ;; SET @a = 'it''s 新', @b = 1.5, @c = 70 ;; EXECUTE s USING @c, @c, @c ;; SET @c = 7 ;; EXECUTE S USING @c, @c, @c ;; EXECUTE s ;; DEALLOCATE PREPARE s ;; EXECUTE s ;; DROP PREPARE s
SET @sql = CONCAT('SELECT id FROM orders WHERE status >= ? ORDER BY id ', 'LIMIT ?'), @n = 3, @low = -1 ;; PREPARE s FROM @sql ;; EXECUTE s USING @low, @n
PREPARE s FROM 'UPDATE users SET nickname = ? WHERE name <> ? AND user_id IN (7, 70)' ;; SET @a = 'it''s \\ 新', @b = 'x' ;; EXECUTE s USING @a, @b ;; SELECT ROW_COUNT() ;; EXECUTE s USING @never, @b
SET @a = 1 ;; PREPARE s FROM 'SELECT user_id FROM users WHERE user_id IN (7, 70) ORDER BY ? DESC, user_id LIMIT ?' ;; EXECUTE s USING @a, @a
PREPARE s FROM 'SELECT 1' ;; PREPARE s FROM 'SELECT nothing FROM users' ;; EXECUTE s ;; PREPARE s FROM 'SELEC' ;; PREPARE s FROM 'SELECT 1; SELECT 2' ;; PREPARE s FROM 'EXECUTE s' ;; PREPARE s FROM @never ;; PREPARE s FROM ''
/*M! EXECUTE IMMEDIATE CONCAT('SELECT name FROM users ', 'WHERE user_id = ?') USING 60 + 10 */

-- MariaDB's variables for one statement
/*M! SET STATEMENT max_statement_time = 100 FOR */ SELECT name, @@div_precision_increment FROM users WHERE user_id = {70}
/*M! SET STATEMENT div_precision_increment = 8, time_zone = '+05:00' FOR */ SELECT AVG(amount), MAX(created_at) FROM orders ;; SELECT 1 / 3, @@time_zone FROM users WHERE user_id = 7
/*M! SET STATEMENT sql_mode = '' FOR */ INSERT INTO users (user_id, city_code) VALUES (1007, 'much too long'), (1070, 'x') ;; SELECT @@sql_mode
