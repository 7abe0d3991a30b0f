-- Stands in for a data file of Postgres's regression tests.
INSERT INTO array_op_test VALUES (1, '{32,17}', '{AAAAAAAA72908}'), (2, '{}', '{}'), (3, '{NULL}', '{NULL}'), (4, NULL, NULL), (5, '{38,34,32,89}', '{AAAAAAAAAA646,A87088}');
