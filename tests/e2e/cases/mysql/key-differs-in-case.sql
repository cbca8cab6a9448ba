-- what: A key that changes only in case or trailing space is the same row at the source, and must not stay live twice.
-- servers: mariadb mysql
-- @source
CREATE TABLE t (k varchar(10) PRIMARY KEY, n int) COLLATE utf8mb4_general_ci;
INSERT INTO t VALUES ('a', 1), ('b', 2), ('c', 3);
-- @sync
-- @source
UPDATE t SET k = 'A' WHERE k = 'a';
REPLACE INTO t VALUES ('b ', 20);
INSERT INTO t VALUES ('C', 0) ON DUPLICATE KEY UPDATE n = 30;
ALTER TABLE t ADD j json NOT NULL DEFAULT ('[]'), ADD g text NOT NULL, RENAME COLUMN k TO code;
-- @sync
