-- what: An inheritance child is a table of its own, and a keyless one stays writable when its parent is published.
-- servers: postgres
-- @source
CREATE TABLE cities (id int PRIMARY KEY, name text);
CREATE TABLE capitals (state text) INHERITS (cities);
INSERT INTO cities VALUES (1, 'a');
INSERT INTO capitals VALUES (1, 'b', 'x');
-- @sync
-- @source
UPDATE cities SET name = name || '2';
-- @sync
-- @expect
SELECT array_agg(name) = ARRAY['a2'] FROM src.cities;
