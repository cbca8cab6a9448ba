-- what: Rows that follow a change of the primary key, or its removal, are not merged by the old key.
-- servers: mariadb mysql
-- resync: allowed
-- @source
CREATE TABLE t (a int PRIMARY KEY, b int NOT NULL, v int);
CREATE TABLE u (a int PRIMARY KEY, v int);
CREATE TABLE later (a int NOT NULL, v int);
INSERT INTO t VALUES (1, 1, 0);
INSERT INTO u VALUES (1, 0);
INSERT INTO later VALUES (1, 0);
-- @sync
-- @source
ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (a, b);
INSERT INTO t VALUES (1, 2, 1);
ALTER TABLE u DROP PRIMARY KEY;
INSERT INTO u VALUES (1, 1);
ALTER TABLE later ADD PRIMARY KEY (a);
INSERT INTO later VALUES (2, 1);
-- @sync
-- @source
UPDATE t SET v = 5 WHERE b = 2;
DELETE FROM later WHERE a = 1;
-- @sync
