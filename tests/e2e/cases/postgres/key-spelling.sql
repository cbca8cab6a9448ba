-- what: Keys that are equal but spelled differently (1.0 and 1.00, -0 and 0, a day and 24 hours, citext) stay one live row, in history too.
-- servers: postgres
-- tables: {amounts: {history: true}}
-- @source
CREATE EXTENSION citext;
CREATE TABLE amounts (k numeric PRIMARY KEY, v int);
CREATE TABLE reals (k float8 PRIMARY KEY, v int);
CREATE TABLE spans (k interval PRIMARY KEY, v int);
CREATE TABLE words (k citext PRIMARY KEY, v int);
CREATE TABLE documents (k jsonb PRIMARY KEY, v int);
INSERT INTO amounts VALUES (1.0, 1), (2.0, 2);
INSERT INTO reals VALUES (0, 1);
INSERT INTO spans VALUES ('1 day', 1);
INSERT INTO words VALUES ('a', 1);
INSERT INTO documents VALUES ('[1.0]', 1);
-- @sync
-- @source
UPDATE amounts SET k = 1.00 WHERE k = 1;
DELETE FROM amounts WHERE k = 2;
INSERT INTO amounts VALUES (2.000, 3), (3.0, 4);
UPDATE amounts SET k = 3.00 WHERE k = 3;
UPDATE reals SET k = '-0';
UPDATE spans SET k = '24 hours';
UPDATE words SET k = 'A';
UPDATE documents SET k = '[1.00]';
-- @sync
-- @expect
SELECT count(*) = 3 FROM src.amounts__history WHERE _weld_valid_to IS NULL;
