#!/bin/sh
# Finds or installs the Postgres servers that the tests use, and prints the variables that point at them.
set -eu
. "$(dirname "$0")/tools.sh"

# find_postgres prints the first folder that holds the server of a major version.
find_postgres() {
	on_path=$(command -v initdb || true)
	for dir in "$2" "/usr/lib/postgresql/$1/bin" "/usr/pgsql-$1/bin" "/opt/homebrew/opt/postgresql@$1/bin" \
		"$tools_dir/postgres$1/bin" "${on_path:+$(dirname "$(readlink -f "$on_path")")}"; do
		if [ -x "$dir/pgbench" ] && "$dir/postgres" --version 2>/dev/null | grep -q ") $1\."; then
			echo "$dir"
			return
		fi
	done
	return 1
}

if ! find_postgres 15 "${YODA_TEST_PGBIN:-}" >/dev/null; then
	echo "Installing PostgreSQL 15 for the tests" >&2
	apt_install postgresql-15 || conda_install postgres15 postgresql=15 || true
fi
pg15=$(find_postgres 15 "${YODA_TEST_PGBIN:-}") || {
	echo "The tests need PostgreSQL 15: install it, and set YODA_TEST_PGBIN to the folder of its programs." >&2
	exit 1
}
echo "export YODA_TEST_PGBIN='$pg15'"

# Without the rest, the tests that need them are skipped, or fail if CI is set.
find_postgres 18 "${YODA_TEST_PGBIN18:-}" >/dev/null || conda_install postgres18 postgresql=18 || true
if pg18=$(find_postgres 18 "${YODA_TEST_PGBIN18:-}"); then
	echo "export YODA_TEST_PGBIN18='$pg18'"
fi
if ! locale -a | grep -qiE '^en_US\.utf-?8$' && [ "$(id -u)" = 0 ]; then
	{ [ -f /usr/share/i18n/locales/en_US ] || apt_install locales; } && localedef -i en_US -f UTF-8 en_US.UTF-8 >&2 || true
fi
if [ -n "${CI:-}" ] && ! { command -v chromium && command -v promtool && [ -x /usr/sbin/pgbouncer ]; } >/dev/null; then
	apt_install --no-install-recommends chromium pgbouncer prometheus
fi
