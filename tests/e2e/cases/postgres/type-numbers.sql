-- what: NaN, infinities, negative zero, extreme floats, integers past 2^53, huge and oddly scaled numerics and money limits survive the copy and the log.
-- servers: postgres15
-- @source
CREATE TABLE nums (id int PRIMARY KEY, i bigint, r real, d float8, n numeric, fixed numeric(12, 2), rounded numeric(3, -2), tiny numeric(2, 5), m money);
INSERT INTO nums VALUES
  (1, 9223372036854775807, 'NaN', 'NaN', 'NaN', 'NaN', 99900, 0.00099, '92233720368547758.07'),
  (2, -9223372036854775808, 'Infinity', 'Infinity', 'Infinity', 9999999999.99, -100, -0.00001, '-92233720368547758.08'),
  (3, 9007199254740993, '-Infinity', '-Infinity', '-Infinity', -0.01, 0, 0, '-0.01'),
  (4, 0, '-0', '-0', 1.500, 0, NULL, NULL, '1234567.89'),
  (5, -1, '3.4028235e38', '1.7976931348623157e308', (repeat('9', 1200) || '.' || repeat('1', 300))::numeric, NULL, NULL, NULL, '0'),
  (6, NULL, '1e-45', '5e-324', 1e-400, NULL, NULL, NULL, NULL),
  (7, 1, '0.1', '0.30000000000000004', 123456789012345678901234567890123456789.123456789, 1.10, NULL, NULL, NULL);
-- @sync
-- @source
INSERT INTO nums SELECT id + 100, i, r, d, n, fixed, rounded, tiny, m FROM nums;
-- @sync
-- @expect
SELECT count(*) = 2 FROM src.nums WHERE id IN (4, 104) AND d::text = '-0' AND n::text = '1.500';
