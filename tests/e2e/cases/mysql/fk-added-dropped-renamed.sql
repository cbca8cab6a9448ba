-- what: A foreign key cascades from the statement that adds it to the one that drops it, and goes with its parent through renames.
-- servers: mariadb mysql
-- @source
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child (id int PRIMARY KEY, p int);
INSERT INTO parent VALUES (1), (2), (3), (4);
INSERT INTO child VALUES (1, 1), (2, 2), (3, 3), (4, 4);
-- @sync
-- @source
ALTER TABLE child ADD FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE;
DELETE FROM parent WHERE id = 1;
ALTER TABLE child RENAME COLUMN p TO owner;
ALTER TABLE parent RENAME COLUMN id TO number;
RENAME TABLE parent TO owners;
CREATE TABLE parent (number int PRIMARY KEY);
INSERT INTO parent VALUES (4);
DELETE FROM parent;
DELETE FROM owners WHERE number = 2;
ALTER TABLE child DROP FOREIGN KEY child_ibfk_1;
DELETE FROM owners WHERE number = 3;
-- @sync
