-- what: Schema changes made with sql_log_bin off are found in the catalog.
-- servers: mariadb mysql
-- resync: allowed
-- @source
CREATE TABLE t (id int PRIMARY KEY, a int);
CREATE TABLE u (id int PRIMARY KEY, price decimal(5,2));
INSERT INTO t VALUES (1, 1);
INSERT INTO u VALUES (1, 1.25);
-- @sync
-- @source
SET SESSION sql_log_bin = 0;
ALTER TABLE t ADD COLUMN b int DEFAULT 5 FIRST;
ALTER TABLE u MODIFY price decimal(5,1);
SET SESSION sql_log_bin = 1;
INSERT INTO t VALUES (6, 2, 2);
INSERT INTO u VALUES (2, 2.5);
-- @sync
