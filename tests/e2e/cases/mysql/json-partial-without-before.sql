-- what: JSON differences logged without the document that they apply to still reach the mirror.
-- servers: mysql
-- @source
CREATE TABLE t (id int PRIMARY KEY, a json, b json);
INSERT INTO t VALUES (1, JSON_OBJECT('pad', REPEAT('p', 300), 'v', 1), JSON_OBJECT('pad', REPEAT('q', 300), 'v', 1));
-- @sync
-- @source
SET SESSION binlog_row_value_options = 'PARTIAL_JSON', binlog_row_image = 'MINIMAL';
UPDATE t SET b = JSON_SET(b, '$.v', 2);
-- @sync
