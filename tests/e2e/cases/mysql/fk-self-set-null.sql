-- what: In a table that points at itself, one statement may delete a row and rows that its deletion has just changed.
-- servers: mariadb mysql
-- @source
CREATE TABLE staff (id bigint unsigned PRIMARY KEY, boss bigint unsigned, FOREIGN KEY (boss) REFERENCES staff (id) ON DELETE SET NULL);
CREATE TABLE device (id binary(4) PRIMARY KEY);
CREATE TABLE reading (id int PRIMARY KEY, device binary(4), FOREIGN KEY (device) REFERENCES device (id) ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO staff VALUES (1, NULL), (2, 1), (3, 2), (4, 1), (5, 4);
INSERT INTO device VALUES (x'01'), (x'02');
INSERT INTO reading VALUES (1, x'01'), (2, x'02');
-- @sync
-- @source
DELETE FROM staff WHERE id <= 2 ORDER BY id;
BEGIN;
DELETE FROM device WHERE id = x'01000000';
UPDATE device SET id = x'01' WHERE id = x'02000000';
INSERT INTO reading VALUES (3, x'01');
COMMIT;
-- @sync
