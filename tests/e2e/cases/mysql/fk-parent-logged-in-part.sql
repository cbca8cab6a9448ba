-- what: With a MINIMAL image, a deleted parent's unique column is not in the log, yet the children that point at it go.
-- servers: mariadb mysql
-- @source
CREATE TABLE parent (id int PRIMARY KEY, code int UNIQUE);
CREATE TABLE child (id int PRIMARY KEY, code int, FOREIGN KEY (code) REFERENCES parent (code) ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO parent VALUES (1, 10), (2, 20), (3, 30);
INSERT INTO child VALUES (1, 10), (2, 20), (3, 30);
-- @sync
-- @source
SET SESSION binlog_row_image = 'MINIMAL';
DELETE FROM parent WHERE id = 1;
UPDATE parent SET code = 21 WHERE id = 2;
-- @sync
