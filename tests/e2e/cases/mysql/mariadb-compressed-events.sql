-- what: With log_bin_compress, long row events and statements are compressed and short ones are not.
-- servers: mariadb
-- @source
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, REPEAT('old ', 200)), (2, REPEAT('gone ', 200));
-- @sync
-- @source
SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 20;
INSERT INTO t VALUES (3, REPEAT('new ', 200));
INSERT INTO t VALUES (4, '');
ALTER TABLE t ADD COLUMN note varchar(100) DEFAULT 'a statement that is long enough to be compressed';
UPDATE t SET v = REPEAT('changed ', 200) WHERE id = 1;
DELETE FROM t WHERE id = 2;
SET GLOBAL log_bin_compress = OFF, GLOBAL log_bin_compress_min_len = DEFAULT;
-- @sync
