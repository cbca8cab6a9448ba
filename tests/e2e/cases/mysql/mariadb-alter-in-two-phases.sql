-- what: An ALTER that is logged when it starts takes effect only when it is logged again, and not at all if it failed.
-- servers: mariadb
-- @source
CREATE TABLE t (id int PRIMARY KEY, a int, b int);
INSERT INTO t VALUES (1, 1, 2), (2, 1, 3);
-- @sync
-- @source
SET SESSION binlog_alter_two_phase = ON;
ALTER TABLE t CHANGE a b int, CHANGE b a int;
DELIMITER //
BEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR 1062 BEGIN END; ALTER TABLE t DROP COLUMN a, ADD UNIQUE (b); END//
DELIMITER ;
INSERT INTO t VALUES (3, 4, 5);
-- @sync
