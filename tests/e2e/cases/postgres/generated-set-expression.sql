-- what: A new virtual column, or a new expression, changes values in every row, with nothing in the log.
-- servers: postgres18
-- @source
CREATE TABLE prices (id int PRIMARY KEY, net int, gross int GENERATED ALWAYS AS (net + 1) STORED, shown int GENERATED ALWAYS AS (net + 2) VIRTUAL);
INSERT INTO prices VALUES (1, 10), (2, 20);
-- @sync
-- @source
ALTER TABLE prices ADD half int GENERATED ALWAYS AS (net / 2) VIRTUAL;
UPDATE prices SET net = 11 WHERE id = 1;
-- @sync
-- @source
ALTER TABLE prices ALTER gross SET EXPRESSION AS (net + 10);
-- @sync
