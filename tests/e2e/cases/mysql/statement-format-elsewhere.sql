-- what: Statements that write only to another database or to a temporary table, even one named like a real table, are no reason for a re-sync.
-- servers: mariadb mysql
-- @source
CREATE TABLE t (id int PRIMARY KEY, n int);
INSERT INTO t VALUES (1, 1);
-- @sync
-- @source
SET SESSION binlog_format = 'STATEMENT';
CREATE DATABASE case_elsewhere;
CREATE TABLE case_elsewhere.t (id int PRIMARY KEY, n int);
REPLACE INTO case_elsewhere.t SELECT id, n FROM t;
UPDATE case_elsewhere.t SET n = 2;
TRUNCATE case_elsewhere.t;
DROP DATABASE case_elsewhere;
CREATE TEMPORARY TABLE t (id int PRIMARY KEY);
INSERT INTO t VALUES (5);
ALTER TABLE t ADD COLUMN extra int;
TRUNCATE t;
DROP TABLE t;
-- @sync
