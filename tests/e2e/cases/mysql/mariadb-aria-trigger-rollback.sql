-- what: Rows that a trigger writes to a table without transactions stay when the statement that fired it is rolled back.
-- servers: mariadb
-- @source
CREATE TABLE t (id int PRIMARY KEY) ENGINE = InnoDB;
CREATE TABLE aria (id int PRIMARY KEY) ENGINE = Aria;
CREATE TABLE plain (id int PRIMARY KEY) ENGINE = MyISAM;
CREATE TRIGGER first_copy AFTER INSERT ON t FOR EACH ROW INSERT INTO aria VALUES (NEW.id);
CREATE TRIGGER second_copy AFTER INSERT ON t FOR EACH ROW INSERT INTO plain VALUES (NEW.id);
-- @sync
-- @source
BEGIN;
INSERT INTO t VALUES (1);
INSERT INTO t VALUES (2);
ROLLBACK;
BEGIN;
INSERT INTO t VALUES (3);
CREATE TEMPORARY TABLE scratch (i int);
ROLLBACK;
-- @sync
