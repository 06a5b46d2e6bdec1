-- Users 7 and 8 are on one group, and user 70 is on the other.

-- Beginning and ending
BEGIN ;; UPDATE users SET balance = {1} WHERE user_id = {7} ;; DELETE FROM orders WHERE user_id = {8} ;; COMMIT
START TRANSACTION ;; UPDATE users SET balance = 1 WHERE user_id = {7} ;; SELECT balance FROM users WHERE user_id = {7} ;; ROLLBACK ;; SELECT balance FROM users WHERE user_id = 7
BEGIN WORK ;; DELETE FROM users WHERE user_id = 7 ;; DELETE FROM users WHERE user_id = 70 ;; COMMIT WORK
BEGIN ;; DELETE FROM users WHERE user_id = 7 ;; DELETE FROM users WHERE user_id = 70 ;; DELETE FROM settings ;; ROLLBACK WORK
BEGIN ;; DELETE FROM city ;; SELECT COUNT(*) FROM city ;; SELECT (SELECT COUNT(*) FROM city) FROM users WHERE user_id = 70 ;; ROLLBACK
BEGIN ;; DELETE FROM users WHERE user_id = 7 ;; BEGIN ;; DELETE FROM users WHERE user_id = 8 ;; ROLLBACK
BEGIN ;; DELETE FROM users WHERE user_id = 7 ;; COMMIT AND CHAIN ;; DELETE FROM users WHERE user_id = 70 ;; ROLLBACK AND CHAIN ;; DELETE FROM users WHERE user_id = 8 ;; ROLLBACK
COMMIT ;; ROLLBACK ;; BEGIN ;; COMMIT AND NO CHAIN NO RELEASE
-- A client that leaves has rolled back.
BEGIN ;; DELETE FROM users WHERE user_id IN (7, 70)

-- Autocommit
SET autocommit = 0 ;; DELETE FROM users WHERE user_id = 7 ;; ROLLBACK ;; DELETE FROM users WHERE user_id = 70 ;; COMMIT ;; DELETE FROM users WHERE user_id = 8
SET @@session.autocommit = OFF ;; SELECT @@autocommit ;; DELETE FROM users WHERE user_id = 7 ;; SET autocommit = ON ;; ROLLBACK ;; SELECT @@autocommit
BEGIN ;; DELETE FROM users WHERE user_id = 7 ;; SET autocommit = 1 ;; ROLLBACK
SET autocommit = 0 ;; INSERT INTO users (user_id) VALUES (1031), (1094) ;; ROLLBACK
INSERT INTO users (user_id) VALUES (1031), (1094) ;; DELETE FROM users WHERE user_id = 7 ;; ROLLBACK

-- A failed statement undoes only itself
BEGIN ;; DELETE FROM users WHERE user_id = 8 ;; INSERT INTO users (user_id) VALUES (7) ;; SELEKT ;; SELECT * FROM nowhere ;; COMMIT
BEGIN ;; DELETE FROM users WHERE user_id = 8 ;; INSERT INTO users (user_id) VALUES ({1031}), ({1094}), ({70}) ;; SELECT name FROM users WHERE user_id = 1031 ;; COMMIT
BEGIN ;; DELETE FROM users WHERE user_id = 8 ;; INSERT INTO users (name) VALUES ('x') !! no value for the key ;; COMMIT

-- Savepoints
BEGIN ;; DELETE FROM users WHERE user_id = 7 ;; SAVEPOINT a ;; DELETE FROM users WHERE user_id = 8 ;; ROLLBACK TO a ;; DELETE FROM users WHERE user_id = 9 ;; ROLLBACK WORK TO SAVEPOINT A ;; COMMIT
BEGIN ;; DELETE FROM users WHERE user_id = 7 ;; SAVEPOINT `before b` ;; DELETE FROM users WHERE user_id = 70 ;; ROLLBACK TO `before b` ;; COMMIT
BEGIN ;; SAVEPOINT a ;; DELETE FROM users WHERE user_id = 7 ;; SAVEPOINT b ;; SAVEPOINT a ;; DELETE FROM users WHERE user_id = 70 ;; ROLLBACK TO b ;; ROLLBACK TO a ;; COMMIT
BEGIN ;; SAVEPOINT a ;; SAVEPOINT b ;; DELETE FROM users WHERE user_id = 7 ;; RELEASE SAVEPOINT a ;; ROLLBACK TO b ;; ROLLBACK TO a ;; COMMIT
SET autocommit = 0 ;; SAVEPOINT a ;; INSERT INTO users (user_id) VALUES (1031), (1094) ;; ROLLBACK TO a ;; COMMIT
SAVEPOINT a ;; ROLLBACK TO a ;; BEGIN ;; SAVEPOINT a ;; COMMIT ;; RELEASE SAVEPOINT a

-- Characteristics
START TRANSACTION READ ONLY ;; SELECT name FROM users WHERE user_id = 7 ;; DELETE FROM users WHERE user_id = 70 ;; COMMIT ;; DELETE FROM users WHERE user_id = 8
START TRANSACTION WITH CONSISTENT SNAPSHOT, READ WRITE ;; DELETE FROM users WHERE user_id = 70 ;; COMMIT
SET TRANSACTION READ ONLY ;; BEGIN ;; DELETE FROM users WHERE user_id = 7 ;; COMMIT ;; BEGIN ;; DELETE FROM users WHERE user_id = 8 ;; COMMIT
SET TRANSACTION READ ONLY ;; DELETE FROM users WHERE user_id = 7
SET TRANSACTION READ ONLY ;; SELECT name FROM users WHERE user_id = 7 ;; BEGIN ;; DELETE FROM users WHERE user_id = 7 ;; COMMIT
SET SESSION TRANSACTION READ ONLY ;; DELETE FROM users WHERE user_id = 7 ;; DELETE FROM users WHERE user_id IN (7, 70)
BEGIN ;; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED ;; SELECT /*M! @@tx_isolation */ /*!80000 @@transaction_isolation */ AS level FROM users WHERE user_id = 70

-- A change of schema commits
BEGIN ;; DELETE FROM users WHERE user_id = 70 ;; CREATE TABLE scratch_whole (id INT PRIMARY KEY) ;; ROLLBACK

-- A change of the session's defaults leaves the open transaction alone
BEGIN ;; SET SESSION TRANSACTION READ ONLY ;; UPDATE users SET name = 'still writable' WHERE user_id IN (7, 70) ;; COMMIT ;; DELETE FROM users WHERE user_id = 7

-- Locking reads that are gathered
BEGIN ;; UPDATE users SET balance = 1 WHERE user_id IN (7, 70) ;; SELECT SUM(balance), COUNT(*) FROM users LOCK IN SHARE MODE ;; SELECT MAX(id) FROM orders WHERE status = {1} FOR UPDATE ;; SELECT COUNT(*) FROM users u JOIN users r ON r.user_id = u.referrer_id WHERE u.user_id = 7 FOR UPDATE ;; ROLLBACK
