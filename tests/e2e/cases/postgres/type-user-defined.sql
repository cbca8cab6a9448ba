-- what: Enums (one gaining a label, one empty), nested domains, composites, ranges and extension types that the destination lacks survive the copy and the log.
-- servers: postgres15
-- @source
CREATE EXTENSION hstore;
CREATE TYPE grade AS ENUM ('low', 'it''s, high', 'NULL', '');
CREATE TYPE unused AS ENUM ();
CREATE DOMAIN positive AS numeric(8, 2) CHECK (VALUE > 0);
CREATE DOMAIN price AS positive NOT NULL;
CREATE TYPE spot AS (label text, g grade, xs int[]);
CREATE TYPE span AS RANGE (subtype = float8);
CREATE TABLE things (id int PRIMARY KEY, g grade, gs grade[], u unused, p price, ps positive[], s spot, ss spot[], r int4range, tr tstzrange, mr int4multirange, sp span, h hstore);
INSERT INTO things VALUES
  (1, 'it''s, high', '{low,"NULL",NULL,""}', NULL, 1.5, '{2.5,NULL}', ROW('a "b", (c)', 'low', '{1,NULL}'), ARRAY[ROW('', NULL, '{}')::spot, NULL], '[1,5]', '["2024-01-01 00:00+02",infinity)', '{[1,3),[7,9)}', '(0.5,1.5]', 'a=>NULL, "b c"=>"NULL"'),
  (2, '', '{}', NULL, 999999.99, NULL, ROW(NULL, NULL, NULL), '{}', 'empty', '(,)', '{}', 'empty', ''),
  (3, NULL, NULL, NULL, 0.01, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
-- @sync
-- @source
INSERT INTO things SELECT id + 100, g, gs, u, p, ps, s, ss, r, tr, mr, sp, h FROM things;
ALTER TYPE grade ADD VALUE 'middle' AFTER 'low';
INSERT INTO things (id, g, gs, p) VALUES (200, 'middle', '{middle}', 1), (201, 'low', NULL, 1);
DELETE FROM things WHERE id = 201;
-- @sync
