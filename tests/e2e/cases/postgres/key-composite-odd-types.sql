-- what: Composite keys whose parts look alike when joined, a key with INCLUDE columns, and uuid, bytea, enum and ICU-collated keys all address the right row.
-- servers: postgres15
-- @source
CREATE TABLE pairs (a text, v int, b text, PRIMARY KEY (b, a) INCLUDE (v));
CREATE TYPE shelf AS ENUM ('top', 'bottom');
CREATE TABLE mixed (u uuid, raw bytea, s shelf, at timestamptz, v int, PRIMARY KEY (u, raw, s, at));
CREATE TABLE words (w text COLLATE "sv-x-icu" PRIMARY KEY, v int);
CREATE FUNCTION fill(tag int) RETURNS void LANGUAGE sql AS $$
  INSERT INTO pairs SELECT tag || a, tag, b || tag FROM (VALUES ('x', 'yz'), ('xy', 'z'), ('', 'xyz'), ('xyz', ''), ('x,', 'y'), ('x', ',y'), ('x|', 'y'), ('x', '|y'), (E'x\t', 'y'), ('x', E'\ty')) p (a, b);
  INSERT INTO mixed SELECT u::uuid, decode(r, 'hex'), s::shelf, timestamptz '2024-01-01 00:00+00' + tag * interval '1 microsecond', tag
    FROM unnest(ARRAY['00000000-0000-0000-0000-000000000000', 'ffffffff-ffff-ffff-ffff-ffffffffffff']) u, unnest(ARRAY['', '00', '0000', 'ff5c']) r, unnest(ARRAY['top', 'bottom']) s;
  INSERT INTO words SELECT tag || w, tag FROM unnest(ARRAY['a', 'A', 'a ', 'z', 'å', 'Ö', '_', '', chr(233), 'e' || chr(769)]) w;
$$;
SELECT fill(1);
-- @sync
-- @source
SELECT fill(2);
UPDATE pairs SET v = NULL WHERE a IN ('1xy', '2x,');
DELETE FROM pairs WHERE b IN ('yz1', '|y2');
UPDATE pairs SET b = 'moved' WHERE a = '1xyz';
UPDATE mixed SET v = 9 WHERE raw = decode('00', 'hex') AND s = 'top';
DELETE FROM mixed WHERE raw = '' AND s = 'bottom';
UPDATE words SET v = 9 WHERE w IN ('1a', '2' || chr(233));
DELETE FROM words WHERE w IN ('1A', '2a ');
-- @sync
