-- what: Partial row images need no re-sync where the missing values are unchanged or constant defaults, also when the key changes and when a default does.
-- servers: mariadb mysql
-- @source
CREATE TABLE t (id int PRIMARY KEY, body text, n int DEFAULT 7, v varchar(10) DEFAULT 'it''s', d decimal(4,2) DEFAULT 1.5, at timestamp NULL DEFAULT '2020-01-01 10:00:00');
INSERT INTO t (id, body) VALUES (1, 'one'), (2, 'two');
-- @sync
-- @source
SET SESSION binlog_row_image = 'NOBLOB';
UPDATE t SET id = 10, n = 0 WHERE id = 1;
INSERT INTO t (id) VALUES (3);
SET SESSION binlog_row_image = 'MINIMAL';
UPDATE t SET id = 20 WHERE id = 2;
INSERT INTO t (id) VALUES (4);
-- @sync
-- @source
ALTER TABLE t ALTER COLUMN n SET DEFAULT 8;
SET SESSION binlog_row_image = 'MINIMAL';
INSERT INTO t (id) VALUES (5);
-- @sync
