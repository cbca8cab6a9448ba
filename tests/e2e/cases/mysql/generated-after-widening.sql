-- what: A column that gains decimals keeps its values, but a text that is generated from it changes.
-- servers: mariadb mysql
-- @source
CREATE TABLE t (id int PRIMARY KEY, price decimal(5,1), label varchar(20) AS (CONCAT('$', price)) STORED);
INSERT INTO t (id, price) VALUES (1, 1.5);
-- @sync
-- @source
ALTER TABLE t MODIFY price decimal(7,3);
-- @sync
