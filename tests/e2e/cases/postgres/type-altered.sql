-- what: A label that is added, used and renamed unseen, and a new attribute of a composite, change how stored values read.
-- servers: postgres
-- resync: allowed
-- @source
CREATE TYPE mood AS ENUM ('calm');
CREATE TYPE pair AS (a int, b int);
CREATE TABLE moods (id int PRIMARY KEY, m mood);
CREATE TABLE pairs (id int PRIMARY KEY, p pair[]);
INSERT INTO moods VALUES (1, 'calm');
INSERT INTO pairs VALUES (1, ARRAY[(1, 2)::pair]);
-- @sync
-- @source
ALTER TYPE mood ADD VALUE 'hapy';
INSERT INTO moods VALUES (2, 'hapy');
ALTER TYPE mood RENAME VALUE 'hapy' TO 'happy';
ALTER TYPE pair ADD ATTRIBUTE c int;
-- @sync
