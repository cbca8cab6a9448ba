-- what: After a drop, a rename and an add, the log shows the same names and types as before, but each for another column.
-- servers: postgres
-- @source
CREATE TABLE readings (id int PRIMARY KEY, previous int, latest int);
INSERT INTO readings VALUES (1, 10, 11);
-- @sync
-- @source
ALTER TABLE readings DROP previous;
ALTER TABLE readings RENAME latest TO previous;
ALTER TABLE readings ADD latest int;
INSERT INTO readings VALUES (2, 20, 21);
-- @sync
