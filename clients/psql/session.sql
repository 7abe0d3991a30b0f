\set ON_ERROR_STOP on
SELECT region, count(*), sum(amount), avg(amount) FROM sales GROUP BY 1 ORDER BY 1;

CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TABLE users (id serial PRIMARY KEY, email varchar(40) NOT NULL UNIQUE, score numeric(6,2) DEFAULT 0 CHECK (score >= 0), mood mood);
CREATE TABLE posts (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, user_id int REFERENCES users, title text);
CREATE INDEX ON posts (lower(title)) WHERE user_id IS NOT NULL;
CREATE VIEW titles AS SELECT email, title FROM users JOIN posts ON posts.user_id = users.id;
COMMENT ON COLUMN users.email IS 'Login';
COPY users (email, mood) FROM STDIN (FORMAT csv, HEADER);
email,mood
"a,b@example.org",high
c@example.org,
\.
\copy (SELECT * FROM users ORDER BY id) TO STDOUT
SELECT * FROM users \gdesc
\set FETCH_COUNT 1
SELECT * FROM users ORDER BY id;
\unset FETCH_COUNT

\d
\d+ users
\d posts
\d+ titles
\d users_id_seq
\d posts_lower_idx
\di
\dT+
\dp
\df
\dn public
\du postgres
\dx plpgsql
\sv titles

-- These list what differs between servers, so they only have to run.
\o /dev/null
\l+
\dt+
\dconfig
\df+ lower
\do
\dD
\dRp
\o

-- Capture's own publication and event trigger are left out. pg_dump has no option for the trigger.
\! pg_dump --no-publications --exclude-table-data=sales | awk '/^-- .*Name: |^-- PostgreSQL|^SET default_/ { own = /yoda_/ } !own && !/^(--)?$|^-- Dumped|restrict /'
