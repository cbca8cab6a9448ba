-- what: EXCHANGE PARTITION swaps the rows of two tables without logging any.
-- servers: mariadb mysql
-- resync: allowed
-- @source
CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (10), PARTITION p1 VALUES LESS THAN (20));
CREATE TABLE staged (id int PRIMARY KEY, v int);
INSERT INTO t VALUES (1, 1), (2, 2), (11, 11);
INSERT INTO staged VALUES (2, -2), (3, -3);
-- @sync
-- @source
ALTER TABLE t EXCHANGE PARTITION p0 WITH TABLE staged;
-- @sync
