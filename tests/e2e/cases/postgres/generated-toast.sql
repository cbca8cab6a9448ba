-- what: Generated columns over large values, collations and renamed inputs stay right without a re-sync, when the log leaves an input out.
-- servers: postgres
-- @source
CREATE FUNCTION big(seed text) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT string_agg(md5(seed || g), '' ORDER BY g) FROM generate_series(1, 300) g $$;
CREATE TABLE docs (id int PRIMARY KEY, title text COLLATE "C", body text, n int,
  digest text GENERATED ALWAYS AS (md5(title || body)) STORED, loud varchar(20) GENERATED ALWAYS AS (upper(title)) STORED,
  words tsvector GENERATED ALWAYS AS (to_tsvector('simple', left(body, 9))) STORED, third numeric(6, 2) GENERATED ALWAYS AS (n / 3.0) STORED);
INSERT INTO docs SELECT i, 'it', big('b' || i), i FROM generate_series(1, 4) i;
-- @sync
-- @source
UPDATE docs SET title = 'été' WHERE id = 1;
UPDATE docs SET title = 'moved' WHERE id = 2;
UPDATE docs SET id = 20 WHERE id = 2;
UPDATE docs SET title = 'doomed' WHERE id = 3;
DELETE FROM docs WHERE id = 3;
INSERT INTO docs VALUES (5, NULL, 'it''s', NULL);
-- @sync
-- @source
UPDATE docs SET n = 7 WHERE id = 1;
ALTER TABLE docs RENAME body TO content;
UPDATE docs SET title = 'renamed' WHERE id = 4;
ALTER TABLE docs ADD twice int GENERATED ALWAYS AS (n * 2) STORED;
UPDATE docs SET n = 8 WHERE id = 4;
-- @sync
-- @source
UPDATE docs SET n = 9 WHERE id = 1;
ALTER TABLE docs ALTER twice DROP EXPRESSION;
UPDATE docs SET twice = 0 WHERE id = 4;
ALTER TABLE docs DROP digest, DROP loud, DROP title;
UPDATE docs SET n = 10 WHERE id = 20;
-- @sync
