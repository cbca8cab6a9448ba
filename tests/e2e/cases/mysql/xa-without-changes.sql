-- what: An XA transaction that changed nothing is no gap in the log.
-- servers: mariadb mysql
-- @source
CREATE TABLE t (id int PRIMARY KEY, v int);
INSERT INTO t VALUES (1, 1);
-- @sync
-- @source
XA START 'case-reads';
SELECT * FROM t FOR UPDATE;
XA END 'case-reads';
XA PREPARE 'case-reads';
XA COMMIT 'case-reads';
XA START 'case-idle';
UPDATE t SET v = 1;
XA END 'case-idle';
XA PREPARE 'case-idle';
XA COMMIT 'case-idle';
XA START 'case-undone';
SAVEPOINT s;
UPDATE t SET v = 2;
ROLLBACK TO s;
XA END 'case-undone';
XA PREPARE 'case-undone';
XA COMMIT 'case-undone';
-- @sync
