-- What is streamed: each row is inserted again, and then come updates and deletes.
CREATE TEMPORARY TABLE copies AS SELECT * FROM things;
UPDATE copies SET id = id + 10;
INSERT INTO things SELECT * FROM copies;
UPDATE copies SET id = id + 10;
INSERT INTO things SELECT * FROM copies;
UPDATE things SET price = -0.01, note = NULL, born = '1969-12-31', changed = '1969-12-31 23:59:59.999999' WHERE id IN (21, 24);
UPDATE things SET stock = NULL WHERE id = 23;
DELETE FROM things WHERE id = 22;
