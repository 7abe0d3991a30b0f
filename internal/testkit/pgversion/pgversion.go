// Package pgversion lets the tests that Postgres judges run beside any major version of it.
package pgversion

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Of returns a server's major version.
func Of(conn *pgconn.PgConn) (version int) {
	_, _ = fmt.Sscanf(conn.ParameterStatus("server_version"), "%d", &version) // Every server reports it.
	return version
}

type upstream int

func (u upstream) Version() int         { return int(u) }
func (upstream) CheckZone(string) error { return nil }

// Env returns the canonical environment for computing as a server does.
func Env(conn *pgconn.PgConn) *pgtypes.Env {
	env := *pgtypes.Canonical
	if version := Of(conn); version != pgtypes.OwnVersion {
		env.Upstream = upstream(version)
	}
	return &env
}

// Agree compares two outcomes as text, in which an error starts with its SQLSTATE and then has a colon. Beside another
// version than our own, an error may be worded otherwise, and what that version does differently may be refused.
func Agree(env *pgtypes.Env, got, want string) bool {
	if got == want || env.Version() == pgtypes.OwnVersion {
		return got == want
	}
	code, _, _ := strings.Cut(got, ": ")
	return len(code) == len("0A000") && strings.HasPrefix(want, code+": ") || code == "0A000" && strings.Contains(got, fmt.Sprintf("as Postgres %d does", env.Version()))
}
