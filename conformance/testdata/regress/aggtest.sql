-- Stands in for a data file of Postgres's regression tests.
INSERT INTO aggtest VALUES (56, 7.5), (100, 99.25), (0, 0.125), (42, 324.75);
