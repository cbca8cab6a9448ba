-- what: Whatever its type and default, an added column needs no re-sync, also when no row change follows.
-- servers: mariadb mysql
-- @source
CREATE TABLE t (id int PRIMARY KEY, a int);
INSERT INTO t VALUES (1, 10), (2, 20);
-- @sync
-- @source
ALTER TABLE t ADD b bit(9) DEFAULT b'101', ADD c decimal(6,2) DEFAULT '1.5', ADD d decimal(50,2) NOT NULL, ADD e float DEFAULT 1.1, ADD f double NOT NULL,
  ADD g char(4) DEFAULT 'é ', ADD h binary(3) DEFAULT 'a', ADD i set('x', 'y') NOT NULL, ADD j time(2) DEFAULT '-01:00:00.5', ADD k year NOT NULL,
  ADD l datetime(3) DEFAULT '2020-01-02', ADD m text NOT NULL, ADD n bool DEFAULT TRUE, ADD o bigint unsigned DEFAULT 18446744073709551615, ADD p json, ADD q tinytext,
  ADD r varchar(3) CHARACTER SET binary DEFAULT x'00FF', ADD s text(100), ADD u nchar(2), ADD v real, ADD w float(30), ADD x numeric, ADD y timestamp NULL;
-- @sync
-- @source
ALTER TABLE t ADD rounded decimal(4,1) DEFAULT 1.25, ADD made datetime(6) DEFAULT CURRENT_TIMESTAMP(6), ADD several set('x', 'y') DEFAULT 'y,x',
  ADD computed int AS (a + 1) STORED, ADD lat varchar(3) CHARACTER SET latin1 DEFAULT 'é', ADD short_year year DEFAULT 5;
-- @sync
-- @source
ALTER TABLE t MODIFY computed int AS (a + 2) STORED;
-- @sync
