-- what: A foreign key matches by collation, so a cascade also takes children that differ from their parent in case or accents, and their children.
-- servers: mariadb mysql
-- @source
CREATE TABLE parent (code varchar(10) PRIMARY KEY) COLLATE utf8mb4_general_ci;
CREATE TABLE child (id int PRIMARY KEY, code varchar(10), FOREIGN KEY (code) REFERENCES parent (code) ON DELETE CASCADE ON UPDATE CASCADE) COLLATE utf8mb4_general_ci;
CREATE TABLE leaf (id int PRIMARY KEY, c int, FOREIGN KEY (c) REFERENCES child (id) ON DELETE CASCADE);
INSERT INTO parent VALUES ('cafe'), ('tea'), ('milk');
INSERT INTO child VALUES (1, 'cafe'), (2, 'CAFÉ'), (3, 'tea '), (4, 'Tea'), (5, 'milk');
INSERT INTO leaf VALUES (1, 1), (2, 2), (3, 3), (5, 5);
-- @sync
-- @source
DELETE FROM parent WHERE code = 'cafe';
UPDATE parent SET code = 'chai' WHERE code = 'tea';
-- @sync
