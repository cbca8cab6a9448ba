-- what: Once a transaction has made a temporary table, MariaDB logs its rows even if it rolls back, also to a savepoint set before its first change.
-- servers: mariadb
-- @source
CREATE TABLE t (id int PRIMARY KEY, v longtext);
INSERT INTO t VALUES (1, 'kept');
-- @sync
-- @source
BEGIN;
INSERT INTO t SELECT seq, REPEAT('undone', 200) FROM seq_10_to_5000;
CREATE TEMPORARY TABLE scratch (i int);
ROLLBACK;
BEGIN;
SAVEPOINT early;
INSERT INTO t VALUES (3, 'undone');
CREATE TEMPORARY TABLE scratch2 (i int) ENGINE = MyISAM;
INSERT INTO scratch2 VALUES (1);
ROLLBACK TO early;
INSERT INTO t VALUES (4, 'kept');
COMMIT;
-- @sync
