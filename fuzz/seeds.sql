SELECT 1 --DATABASE(), ' zq ', " zq " /* zq */ FROM users WHERE user_id = 7 # zq
SELECT name --shop.users.user_id, x'7a', N' zq ' FROM users ORDER BY 1 - -1, ' zq ' -- zq
SELECT 1 - /*!50000 - 1, ' zq ' */ /*!99999 zq */ /*M!100000 + 1 */; SELECT `a zq` FROM orders
/*!mycat:schema=shop*/ /*rhumb:primary*/ SELECT @a, @@session.sql_mode, @'a zq', 1.5e3, .5, 0b1, ?
SET NAMES utf8mb4, @a = ' zq \' zq ', SESSION sql_mode = 'ANSI'
LOAD DATA LOCAL INFILE ' zq ' INTO TABLE users FIELDS TERMINATED BY ',' IGNORE 1 LINES (user_id, @a) SET name = @a
