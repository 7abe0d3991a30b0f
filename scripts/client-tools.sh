#!/usr/bin/env bash
# Installs the named groups of Postgres clients, unless they are there, and prints the folder that holds them.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/tools.sh

# conda_group installs packages in one environment.
conda_group() {
	name=$1
	shift
	[ -e "$tools_dir/$name/conda-meta/history" ] || conda_install "$name" "$@"
}

install_node() {
	mkdir -p "$tools_dir/node"
	cmp -s clients/node/package.json "$tools_dir/node/installed.json" && return
	cp clients/node/package.json "$tools_dir/node/"
	# Install scripts stay off: Prisma's would download a program from outside the registry.
	(cd "$tools_dir/node" && npm install --ignore-scripts --no-audit --no-fund >&2 && cp package.json installed.json)
}

install_pg_boss() {
	conda_group pg-boss nodejs=22
	[ -e "$tools_dir/pg-boss/node_modules/pg-boss" ] ||
		(cd "$tools_dir/pg-boss" && PATH=$PWD/bin:$PATH npm install --prefix . --ignore-scripts --no-audit --no-fund pg-boss@12.38.1 >&2)
}

for group in "$@"; do
	case $group in
	psql | gorm | river) ;;
	python) conda_group python python=3.11 psycopg=3.3 psycopg2=2.9 asyncpg=0.31 sqlalchemy=2.1 alembic=1.18 django=5.2 pandas=3.0 ;;
	superset) conda_group superset python=3.11 superset=4.1.2 psycopg2 'marshmallow<4' 'flask-limiter<3.13' 'setuptools<81' ;;
	psql18) conda_group psql18 postgresql=18 ;;
	node) install_node ;;
	pg-boss) install_pg_boss ;;
	gitea) conda_group gitea gitea=1.25 git ;;
	miniflux) [ -x "$tools_dir/miniflux/miniflux.app" ] || GOBIN=$tools_dir/miniflux go install miniflux.app/v2@v2.3.5 >&2 ;;
	jdbc) { [ -e /usr/share/java/postgresql.jar ] && command -v javac >/dev/null; } || apt_install libpostgresql-jdbc-java default-jdk-headless ;;
	ruby) ruby -e 'require "active_record"; require "pg"' 2>/dev/null || apt_install ruby-activerecord ruby-pg ;;
	*)
		echo "unknown group of clients: $group" >&2
		exit 2
		;;
	esac
done
echo "$tools_dir"
