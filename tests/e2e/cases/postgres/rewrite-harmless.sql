-- what: Rewrites that change no value need no re-sync, also after a default was added; one that widens may still have had USING.
-- servers: postgres
-- @source
CREATE TABLE tallies (id int PRIMARY KEY, n int, label text);
INSERT INTO tallies VALUES (1, 1, 'a'), (2, 2, 'b');
-- @sync
-- @source
ALTER TABLE tallies ADD kind text DEFAULT 'plain', ADD rank int DEFAULT 3;
ALTER TABLE tallies ALTER rank DROP DEFAULT;
-- @sync
-- @source
ALTER TABLE tallies ALTER label SET NOT NULL, ADD note text;
VACUUM FULL tallies;
-- @sync
-- @source
ALTER TABLE tallies ALTER n TYPE bigint USING n * 10000000000;
INSERT INTO tallies VALUES (3, 3, 'c');
-- @sync
-- @source
ALTER TABLE tallies ALTER id TYPE bigint USING id + 1;
-- @sync
