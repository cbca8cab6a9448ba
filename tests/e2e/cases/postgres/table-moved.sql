-- what: A table that moves to another schema, two that trade names, and one without columns are all mirrored under their new names.
-- servers: postgres
-- tables: {a: {history: true}}
-- @source
CREATE SCHEMA old;
CREATE TABLE moved (id int PRIMARY KEY, v text);
CREATE TABLE a (id int PRIMARY KEY, v text);
CREATE TABLE b (id int PRIMARY KEY, w int);
CREATE TABLE bare ();
INSERT INTO moved VALUES (1, 'x');
INSERT INTO a VALUES (1, 'a'), (2, 'a');
INSERT INTO b VALUES (2, 20), (3, 30);
INSERT INTO bare DEFAULT VALUES;
-- @sync
-- @source
ALTER TABLE moved SET SCHEMA old;
INSERT INTO old.moved VALUES (2, 'y');
CREATE TABLE moved (id int PRIMARY KEY);
ALTER TABLE a RENAME TO t;
ALTER TABLE b RENAME TO a;
ALTER TABLE t RENAME TO b;
INSERT INTO a VALUES (4, 40);
INSERT INTO b VALUES (5, 'b');
-- @sync
-- @source
UPDATE a SET w = 0;
UPDATE b SET v = 'z';
-- @sync
