-- what: BIT, YEAR and geometry take different places in the metadata of each server, and must not shift the signs and character sets of the columns after them.
-- servers: mariadb mysql
-- @source
CREATE TABLE t (id int PRIMARY KEY, b1 bit(1), b9 bit(9), b16 bit(16), b64 bit(64), y year, s int, g point, l varchar(5) CHARACTER SET latin1,
  u int unsigned, f float(7,2), d double(10,3), long_char char(200), z decimal(6,2) zerofill);
INSERT INTO t VALUES (1, 1, 257, 65535, 18446744073709551615, 2155, -1, POINT(1, 2), x'81E9', 4294967295, 12345.67, -0.001, REPEAT('🙂', 200), 1.5),
  (2, 0, 0, 0, 0, 0, 1, NULL, '', 0, 0, 0, '', 0), (3, NULL, 1, 1, 9223372036854775808, 1901, NULL, POINT(0, 0), NULL, NULL, NULL, NULL, 'a\0b', NULL);
-- @sync
-- @source
INSERT INTO t SELECT id + 100, b1, b9, b16, b64, y, s, g, l, u, f, d, long_char, z FROM t;
-- @sync
