-- Stands in for a data file of Postgres's regression tests.
INSERT INTO testjsonb VALUES ('{"wait": null, "line": 1}'), ('{"wait": "CC", "public": true}'), ('{"age": 25}'), ('{"age": 25.0, "disabled": 1}'), ('{}'), ('{"array": ["foo", "bar"]}');
