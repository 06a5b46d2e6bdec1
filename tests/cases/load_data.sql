-- The columns of imports are label, user_id, amount and body.

-- Formats
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports <<< a\t7\t1\tx\n\\N\t70\t2\t\\N\nb\\tc\\\n\t135\t3\t\\0\\Z\\\\
LOAD DATA LOCAL INFILE 'rows' INTO TABLE shop.imports FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' LINES TERMINATED BY '\r\n' IGNORE 1 LINES <<< label,id\r\n"a,""b""\r\n","7",1,NULL\r\na"b,70,2,"NULL"\r\n"a"b",8,3,"x\r\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports COLUMNS TERMINATED BY '||' ESCAPED BY '' LINES STARTING BY '>>' TERMINATED BY '|#' <<< junk>>>a|b\\||7||1||x|#skipped|#>>|||70||2||y|#>
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports FIELDS TERMINATED BY 0x01 ENCLOSED BY '"' ESCAPED BY '"' <<< "a""b"\x017\x011\x01x\n"c"\x0170\x012\x01""\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports FIELDS TERMINATED BY ',' LINES TERMINATED BY ',' <<< a,7,1,x,b,70,2,y,
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports FIELDS TERMINATED BY ',' ENCLOSED BY '"' IGNORE 2 ROWS <<< "two\nlines",1\n"a",7,1,x\nb,70,1,y\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports <<< \xef\xbb\xbfa\t7\t1\tx\nb\t70\t2\ty\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id, label) <<< \xef\xbb\xbf7\ta\n70\tb\n !! byte-order mark
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (label, user_id) <<< a\t7\r\nb\t70\r\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports <<< 
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports IGNORE 9 LINES <<< a\t7\t1\tx\n

-- Character sets
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports CHARACTER SET latin1 <<< \xe9\t7\t1\t\xe9\n\xc3\xa9\t70\t1\tx\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports CHARACTER SET gbk <<< \x95\x5c\t7\t1\t\x95\x5c\nb\t70\t1\tx\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports CHARACTER SET binary <<< \xc3\xa9\t7\t1\t\xe9\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id, body, amount) <<< 7\t\xe9\t1.00\n70\t\xf0\t1.00\n8\tx\t1\n
SET NAMES latin1 ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports <<< \xc3\xa9\t7\t1\tx\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports CHARACTER SET binary (user_id, body) <<< 7\t\xe9\n70\t\xf0\n8\tx\n

-- Keys
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id) <<< 7\n 70\n-9\n012\n ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id) <<< 8\n7.5\n !! line 2
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (@key) SET user_id = @key <<< 7.5\n 70\n1e2\n13x\n99999999999\n\\N\n\nx\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (@key, @skipped, label) SET user_id = @key * 10, amount = @key / 3, body = CONCAT(label, @skipped) <<< 7\tx\ta\n8\ty\tb\n
SET @base = 1000 ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id) SET user_id = user_id + @base <<< 7\n70\n
SET @base = 1000 ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id, @a) SET amount = @base + @a, label = DATABASE() <<< 7\t1\n70\t2\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (label) SET user_id = 70 <<< a\nb\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id) SET amount = (SELECT COUNT(*) FROM users) <<< 7\n70\n !! reads a table
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id, label, user_id) <<< 7\ta\t70\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports FIELDS ESCAPED BY '1' (user_id, label) <<< 170\ta\n

-- Duplicates, and rows that do not fit
LOAD DATA LOCAL INFILE 'rows' INTO TABLE users (user_id, name) <<< 1094\ta\n70\tb\n1031\tc\n7\td\n1094\te\n
LOAD DATA LOCAL INFILE 'rows' REPLACE INTO TABLE users (user_id, name) <<< 1094\ta\n70\tb\n1031\tc\n7\td\n1094\te\n1094\te\n ;; SELECT ROW_COUNT()
LOAD DATA LOW_PRIORITY LOCAL INFILE 'rows' IGNORE INTO TABLE imports <<< a\t70\nb\t7\t1\tx\textra\nmuch too long a label\t8\t1.234\tx\n
LOAD DATA LOCAL INFILE 'rows' REPLACE INTO TABLE imports <<< a\t7\t1\tx\nb\t70\t1\tx\nmuch too long a label\t8\t1\tx\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (nothing) <<< 1\n ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE nowhere <<< 1\n ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports FIELDS ENCLOSED BY 'ab' <<< 1\n

-- Other kinds of table
LOAD DATA LOCAL INFILE 'rows' REPLACE INTO TABLE city <<< 110000\tBeijing\t\\N\n500000\tb\n
TRUNCATE serials ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE serials (owner) <<< 7\n70\n ;; SELECT LAST_INSERT_ID()
LOAD DATA LOCAL INFILE 'rows' INTO TABLE ledger (id, user_id, amount) <<< 1\t7\t1\n2\t70\t5000\n3\t70\t3\n
LOAD DATA LOCAL INFILE 'rows' INTO TABLE ledger <<< 1\t10\t70\t\\N\t\\N\t1\ta\t2026-01-02\n2\t20\t7\t\\N\t\\N\t1\ta\t2026-01-02\n
BEGIN ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE ledger (user_id) <<< 7\n70\n ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE ledger (id, user_id) <<< \\N\t8\n0\t71\n !! no plain id ;; SELECT COUNT(DISTINCT id), MIN(id) > 0 FROM ledger ;; ROLLBACK
LOAD DATA LOCAL INFILE 'rows' INTO TABLE toys (user_id, toy, n) <<< 7\t1\t1\n70\t1\t2\n ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE pets (user_id, pet, n) <<< 7\t1\t1\n

-- Transactions and pins
BEGIN ;; DELETE FROM users WHERE user_id = 70 ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE users (user_id) <<< 70\n1031\n ;; SELECT COUNT(*) FROM users ;; ROLLBACK
BEGIN ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id) <<< 7\n ;; SAVEPOINT a ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id) <<< 8\n70\n ;; ROLLBACK TO a ;; COMMIT
BEGIN ;; INSERT INTO imports (user_id) VALUES (9) ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id, @n) SET amount = 9223372036854775807 + CAST(@n AS SIGNED) - 9223372036854775807 <<< 7\t0\n8\t0\n70\t1\n ;; COMMIT
START TRANSACTION READ ONLY ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id) <<< 7\n
USE `shop:7` == USE shop ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id) <<< 7\n135\n ;; LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id) <<< 263\n70\n !! shard

-- The servers' own files
LOAD DATA INFILE 'rows' INTO TABLE imports !! LOCAL
