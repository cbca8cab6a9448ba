-- what: An XA transaction may be prepared before the first copy or before a restart, and in an older log file, and be committed after.
-- servers: mariadb mysql
-- @source
CREATE TABLE t (id int PRIMARY KEY, v varchar(10));
INSERT INTO t VALUES (1, 'first');
XA START 'case-before-copy';
INSERT INTO t VALUES (2, 'early');
UPDATE t SET v = 'early' WHERE id = 1;
XA END 'case-before-copy';
XA PREPARE 'case-before-copy';
-- @sync
-- @source
FLUSH BINARY LOGS;
XA START x'00FF27', 'b', 3;
INSERT INTO t VALUES (3, 'later');
XA END x'00FF27', 'b', 3;
XA PREPARE x'00FF27', 'b', 3;
-- @sync
-- @source
XA COMMIT x'00FF27', 'b', 3;
XA COMMIT 'case-before-copy';
-- @sync
