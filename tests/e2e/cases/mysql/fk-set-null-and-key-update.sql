-- what: ON DELETE SET NULL and ON UPDATE CASCADE change children unlogged, through composite keys, and so do the children's generated columns.
-- servers: mariadb mysql
-- @source
CREATE TABLE parent (a int, b int, n int, PRIMARY KEY (a, b));
CREATE TABLE child (a int, b int, line int, PRIMARY KEY (a, b, line), FOREIGN KEY (a, b) REFERENCES parent (a, b) ON UPDATE CASCADE ON DELETE CASCADE);
CREATE TABLE leaf (id int PRIMARY KEY, a int, b int, line int, FOREIGN KEY (a, b, line) REFERENCES child (a, b, line) ON DELETE SET NULL);
CREATE TABLE note (id int PRIMARY KEY, a int, b int, twice int AS (a * 2) VIRTUAL, FOREIGN KEY (a, b) REFERENCES parent (a, b) ON UPDATE SET NULL ON DELETE SET NULL);
INSERT INTO parent VALUES (1, 1, 0), (1, 2, 0), (2, 1, 0), (3, 1, 0);
INSERT INTO child VALUES (1, 1, 1), (1, 1, 2), (1, 2, 1), (2, 1, 1), (3, 1, 1);
INSERT INTO leaf VALUES (2, 1, 2, 1), (3, 2, 1, 1), (4, 3, 1, 1);
INSERT INTO note (id, a, b) VALUES (1, 1, 1), (2, 2, 1), (3, 1, 2);
-- @sync
-- @source
UPDATE parent SET n = 1;
UPDATE parent SET b = 7 WHERE a = 1 AND b = 1;
DELETE FROM parent WHERE a = 2;
REPLACE INTO parent VALUES (3, 1, 5);
-- @sync
