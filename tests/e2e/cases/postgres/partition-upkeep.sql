-- what: Truncating a partition, editing one while detached, and one that comes and goes unseen are all mended without a re-sync.
-- servers: postgres
-- @source
CREATE TABLE hits (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
CREATE TABLE hits_a PARTITION OF hits FOR VALUES FROM (0) TO (10);
CREATE TABLE hits_b PARTITION OF hits FOR VALUES FROM (10) TO (20);
INSERT INTO hits VALUES (1, 1), (2, 2), (11, 11), (12, 12);
-- @sync
-- @source
TRUNCATE hits_a;
INSERT INTO hits VALUES (2, 22), (3, 3);
-- @sync
-- @source
ALTER TABLE hits DETACH PARTITION hits_b;
UPDATE hits_b SET n = 0 WHERE id = 11;
DELETE FROM hits_b WHERE id = 12;
ALTER TABLE hits ATTACH PARTITION hits_b FOR VALUES FROM (10) TO (20);
-- @sync
-- @source
CREATE TABLE hits_c PARTITION OF hits FOR VALUES FROM (20) TO (30);
INSERT INTO hits VALUES (21, 21);
DROP TABLE hits_c;
-- @sync
-- @source
ALTER TABLE hits ADD origin text DEFAULT 'old';
ALTER TABLE hits REPLICA IDENTITY FULL;
DELETE FROM hits WHERE id = 3;
-- @sync
-- @expect
SELECT n = 3 FROM src.hits WHERE id = 3 AND _weld_deleted_at IS NOT NULL;
