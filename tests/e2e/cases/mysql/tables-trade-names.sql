-- what: Two tables that trade names in one RENAME, and trade back, each end in the mirror of the name that they have.
-- servers: mariadb mysql
-- tables: {a: {history: true}}
-- @source
CREATE TABLE a (id int PRIMARY KEY, v varchar(5));
CREATE TABLE b (code varchar(5) PRIMARY KEY, w int);
INSERT INTO a VALUES (1, 'a'), (2, 'a');
INSERT INTO b VALUES ('x', 20), ('y', 30);
-- @sync
-- @source
RENAME TABLE a TO t, b TO a, t TO b;
INSERT INTO a VALUES ('z', 40);
INSERT INTO b VALUES (5, 'b');
-- @sync
-- @source
UPDATE a SET w = 0;
RENAME TABLE a TO t, b TO a, t TO b;
UPDATE a SET v = 'z';
DELETE FROM b WHERE code = 'x';
-- @sync
