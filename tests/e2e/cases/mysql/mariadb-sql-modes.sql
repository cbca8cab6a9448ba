-- what: The same DDL means other types and defaults under other modes.
-- servers: mariadb
-- @source
CREATE TABLE t (id int PRIMARY KEY);
INSERT INTO t VALUES (1);
-- @sync
-- @source
SET sql_mode = 'EMPTY_STRING_IS_NULL,REAL_AS_FLOAT';
ALTER TABLE t ADD a varchar(5) DEFAULT '', ADD b real DEFAULT 1.1;
SET sql_mode = 'ORACLE';
ALTER TABLE t ADD "c" date DEFAULT '2020-01-02 03:04:05';
INSERT INTO t (id) VALUES (2);
-- @sync
