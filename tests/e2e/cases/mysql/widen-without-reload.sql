-- what: Changes that leave every value as it is need no re-sync: wider types, more labels, NOT NULL, another character set, indexes, a rebuild.
-- servers: mariadb mysql
-- @source
CREATE TABLE t (id int PRIMARY KEY, n smallint, d decimal(5,2), f float, v varchar(5), x text, e enum('é', 'b'), s set('a', 'b'), at datetime, b varbinary(2)) CHARACTER SET latin1;
INSERT INTO t VALUES (1, -1, 1.25, 1.1, 'crème', 'brûlée', 'é', 'a,b', '2020-01-01 10:00:00', x'00FF');
-- @sync
-- @source
ALTER TABLE t MODIFY ID bigint, MODIFY N int NOT NULL, MODIFY d decimal(45,4), MODIFY f double, MODIFY v varchar(300), MODIFY at datetime(6), MODIFY b blob;
INSERT INTO t (id, n, e, v) VALUES (5000000000, 70000, 'b', REPEAT('é', 300));
ALTER TABLE t MODIFY e enum('new 🙂', 'b', 'é') CHARACTER SET utf8mb4, MODIFY s set('a', 'between', 'b'), ADD INDEX (n), ENGINE = InnoDB;
ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4;
OPTIMIZE TABLE t;
INSERT INTO t (id, n, e, s, v) VALUES (3, 3, 'new 🙂', 'between', '🙂');
-- @sync
-- @source
ALTER TABLE t MODIFY e enum('new 🙂', 'b', 'é', 'last'), MODIFY v text;
-- @sync
