-- what: Declared period columns are part of the mirror but not of its key, and versioning may be added and dropped.
-- servers: mariadb
-- @source
CREATE TABLE t (id int PRIMARY KEY, v int, since timestamp(6) AS ROW START, until timestamp(6) AS ROW END, PERIOD FOR SYSTEM_TIME (since, until)) WITH SYSTEM VERSIONING;
CREATE TABLE u (id int PRIMARY KEY, v int);
INSERT INTO t (id, v) VALUES (1, 1), (2, 2);
INSERT INTO u VALUES (1, 1), (2, 2);
-- @sync
-- @source
UPDATE t SET v = 10 WHERE id = 1;
DELETE FROM t WHERE id = 2;
ALTER TABLE u ADD SYSTEM VERSIONING;
UPDATE u SET v = 10 WHERE id = 1;
DELETE FROM u WHERE id = 2;
ALTER TABLE u DROP SYSTEM VERSIONING;
INSERT INTO u VALUES (3, 3);
-- @sync
