-- what: Columns that are added, renamed and dropped again while the log is unread do not shift or stain the ones that stay.
-- servers: postgres
-- @source
CREATE TABLE forms (id int PRIMARY KEY, a text, b text, c text);
INSERT INTO forms VALUES (1, 'a', 'b', 'c'), (2, 'a', 'b', 'c');
-- @sync
-- @source
ALTER TABLE forms ADD draft text;
UPDATE forms SET draft = 'gone' WHERE id = 1;
ALTER TABLE forms DROP draft;
ALTER TABLE forms ADD draft text;
-- @sync
-- @source
ALTER TABLE forms DROP a;
INSERT INTO forms VALUES (3, 'b3', 'c3', 'd3');
ALTER TABLE forms RENAME b TO passing;
INSERT INTO forms VALUES (4, 'b4', 'c4', 'd4');
ALTER TABLE forms RENAME passing TO e;
ALTER TABLE forms ADD f bool DEFAULT true, ADD g timestamptz DEFAULT now(), ADD h bytea DEFAULT '\x00ff';
UPDATE forms SET c = NULL WHERE id = 4;
-- @sync
