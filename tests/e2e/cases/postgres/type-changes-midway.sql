-- what: A column whose type must be sent as text appears in the middle of a transaction; no change is lost or repeated.
-- servers: postgres
-- tables: {posts: {history: true}}
-- @source
CREATE TABLE posts (id int PRIMARY KEY, n int);
INSERT INTO posts VALUES (1, 0);
-- @sync
-- @source
UPDATE posts SET n = 1;
BEGIN;
UPDATE posts SET id = 2;
INSERT INTO posts VALUES (1, 2);
ALTER TABLE posts ADD tags text[], ADD host inet;
INSERT INTO posts VALUES (3, 3, '{a,b}', '10.0.0.1');
COMMIT;
CREATE TYPE fleeting AS ENUM ('x');
ALTER TABLE posts ADD f fleeting;
UPDATE posts SET f = 'x' WHERE id = 3;
DROP TYPE fleeting CASCADE;
-- @sync
-- @expect
SELECT count(*) = 6 FROM src.posts__history;
