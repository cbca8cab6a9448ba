-- what: A column dropped and added again under its name and type looks unchanged in the log, but its old values are gone.
-- servers: postgres
-- resync: allowed
-- @source
CREATE TABLE cards (id int PRIMARY KEY, first text, last text);
INSERT INTO cards VALUES (1, 'a', 'b'), (2, 'c', 'd');
-- @sync
-- @source
ALTER TABLE cards DROP last, ADD last text;
INSERT INTO cards VALUES (3, 'e', 'f');
-- @sync
-- @source
ALTER TABLE cards DROP first, ADD first text DEFAULT 'new';
INSERT INTO cards VALUES (4, 'g', 'h');
-- @sync
