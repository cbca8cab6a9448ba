-- what: A new expression changes a generated column in every row, with nothing in the log.
-- servers: postgres18
-- @source
CREATE TABLE prices (id int PRIMARY KEY, net int, gross int GENERATED ALWAYS AS (net + 1) STORED, shown int GENERATED ALWAYS AS (net + 2) VIRTUAL);
INSERT INTO prices VALUES (1, 10), (2, 20);
-- @sync
-- @source
ALTER TABLE prices ALTER shown SET EXPRESSION AS (net + 20);
UPDATE prices SET net = 11 WHERE id = 1;
-- @sync
-- @source
ALTER TABLE prices ALTER gross SET EXPRESSION AS (net + 10), ADD half int GENERATED ALWAYS AS (net / 2) VIRTUAL;
-- @sync
