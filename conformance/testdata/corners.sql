-- The data in this file is model-written.
CREATE SCHEMA corners;
CREATE TABLE corners.words (id int PRIMARY KEY, w text COLLATE "C", plain text);
CREATE TABLE corners.two (id int PRIMARY KEY, g int);
CREATE TABLE corners.points (id int PRIMARY KEY, g int, x float8, day date, at timestamp, doc json);
CREATE TABLE corners.months (id int PRIMARY KEY, at timestamp, x float8);

INSERT INTO corners.words VALUES (1, 'École', 'École'), (2, 'écru été', 'écru'), (3, 'Zoo', 'Zoo'), (4, 'apple', 'apple'), (5, NULL, NULL);
INSERT INTO corners.two VALUES (1, 0), (2, 0), (3, 1);
INSERT INTO corners.points VALUES
  (1, 0, '-Infinity', '2202020-10-05', '2020-10-05', '{"a": 1}'), (2, 1, -1, '2020-10-05', '2020-10-05', '[]'), (3, 0, '-0', 'infinity', 'infinity', NULL),
  (4, 1, 0, '4714-11-24 BC', '-infinity', '1'), (5, 0, 1.5, '2202020-10-05', 'infinity', '1'), (6, 1, 'Infinity', NULL, '2000-01-01', '1'),
  (7, 0, 'Infinity', '2000-01-01', NULL, '1'), (8, 1, 'NaN', '-infinity', '2000-01-01', '1'), (9, 1, NULL, '1999-12-31', '2000-01-01', '1'),
  (10, 1, '-Infinity', '2000-01-02', '2000-01-01', '1');
INSERT INTO corners.months VALUES
  (1, '2024-01-30 23:00', 0), (2, '2024-01-31 01:00', 0), (3, '2024-02-29 12:00', 1), (4, '2024-03-30 23:00', 2), (5, '2024-03-31 01:00', 3),
  (6, 'infinity', 4), (7, NULL, NULL), (8, '2024-01-31 02:00', 9);
CREATE TABLE corners.gaps (k int PRIMARY KEY, a int, b int);
INSERT INTO corners.gaps VALUES (1, 1, NULL), (2, NULL, NULL);
CREATE TABLE corners.edges (f int, t int, label text, w numeric, PRIMARY KEY (f, t));
INSERT INTO corners.edges VALUES (1, 2, 'a', 1.0), (1, 3, 'b', 1.5), (2, 3, 'c', NULL), (1, 4, 'd d', 2), (4, 5, NULL, 2), (5, 1, 'z', 2.00);
