-- what: ON UPDATE CASCADE changes a child's own key, and with it the rows that point at the child.
-- servers: mariadb
-- @source
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child (p int, line int, PRIMARY KEY (p, line), FOREIGN KEY (p) REFERENCES parent (id) ON UPDATE CASCADE);
CREATE TABLE leaf (id int PRIMARY KEY, p int, line int, FOREIGN KEY (p, line) REFERENCES child (p, line) ON UPDATE CASCADE);
INSERT INTO parent VALUES (1), (2);
INSERT INTO child VALUES (1, 1), (1, 2), (2, 1);
INSERT INTO leaf VALUES (1, 1, 2), (2, 2, 1);
-- @sync
-- @source
UPDATE parent SET id = 7 WHERE id = 1;
UPDATE parent SET id = 1 WHERE id = 2;
-- @sync
