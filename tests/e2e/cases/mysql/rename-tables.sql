-- what: Tables that are renamed, swapped, moved to another database or dropped by a client with another character set end up under the right names.
-- servers: mariadb mysql
-- resync: allowed
-- @source
CREATE TABLE a (id int PRIMARY KEY, v int);
CREATE TABLE b (id int PRIMARY KEY, w varchar(5));
CREATE TABLE c (id int PRIMARY KEY);
CREATE TABLE d (id int PRIMARY KEY);
CREATE TABLE `café` (id int PRIMARY KEY);
INSERT INTO a VALUES (1, 1);
INSERT INTO b VALUES (2, 'b');
INSERT INTO c VALUES (3);
INSERT INTO d VALUES (4);
INSERT INTO `café` VALUES (5);
-- @sync
-- @source
RENAME TABLE a TO spare, b TO a, spare TO b;
INSERT INTO a VALUES (3, 'new');
ALTER TABLE c ADD COLUMN n int DEFAULT 1, RENAME TO e;
INSERT INTO e VALUES (4, 4);
CREATE DATABASE case_attic;
RENAME TABLE d TO case_attic.d;
DROP DATABASE case_attic;
CREATE TABLE d (id int PRIMARY KEY);
SET NAMES latin1;
SET @q = _latin1 x'44524F50205441424C452060636166E960';
PREPARE p FROM @q;
EXECUTE p;
SET NAMES utf8mb4;
CREATE TABLE `café` (id int PRIMARY KEY);
-- @sync
