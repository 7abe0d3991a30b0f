// Package hba applies the upstream's pg_hba.conf to a client's real address. The upstream itself sees only the proxy's.
package hba

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Challenge is the kind of login that the upstream asks for.
type Challenge uint8

// The challenges.
const (
	NoPassword Challenge = iota
	HashedPassword
	ClearPassword
)

// Client is a login that the upstream has begun to take.
type Client struct {
	Address        netip.Addr
	User, Database string
	TLS            bool
	Challenge      Challenge
	// SeenAs is the address that the upstream sees, which is not valid on a Unix socket.
	SeenAs netip.Addr
	// BesideUpstream is set if the proxy is on the upstream's machine.
	BesideUpstream bool
}

// Gate is safe for concurrent use.
type Gate struct {
	session *postgres.Session
	allowed []netip.Prefix
	// pooled is set if a pooler takes the logins, and so may be meant for clients that Postgres does not list.
	pooled bool
	// loaded are the last rules that were read and had no error, and so are the ones in force.
	loaded atomic.Pointer[[]rule]
}

// New returns a gate that reads the rules as the source's own role. Where it may not, it admits only clients on
// loopback and in the allowed networks.
func New(source *postgres.Source, allowed []netip.Prefix, pooled bool) *Gate {
	return &Gate{session: source.NewSession(), allowed: allowed, pooled: pooled}
}

// Close ends the gate's connection.
func (g *Gate) Close() { g.session.Close() }

// readTime is how long a login waits for the rules, before it goes by those that were read last.
const readTime = 3 * time.Second

// Admit fails with 28000 unless the upstream would let the client in from where it is, by the login that it has asked for.
func (g *Gate) Admit(ctx context.Context, c *Client) error {
	listed := slices.ContainsFunc(g.allowed, func(network netip.Prefix) bool { return network.Contains(c.Address) })
	// To an upstream on another machine, the proxy's loopback is the proxy.
	if c.Address == c.SeenAs || c.Address.IsLoopback() && !c.BesideUpstream || listed && g.pooled {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTime)
	defer cancel()
	rules := g.read(ctx)
	if rules == nil {
		if c.Address.IsLoopback() || listed {
			return nil
		}
		return refusal(c, "yoda-proxy cannot read pg_hba.conf to admit").WithHint("Let the proxy's role read it: " +
			"GRANT SELECT ON pg_hba_file_rules TO it, and EXECUTE ON FUNCTION pg_hba_file_rules(). Or list the client's network in allow_from, under [sidecar].")
	}
	var failure error
	roles := sync.OnceValue(func() (roles []string) {
		roles, failure = g.rolesOf(ctx, c.User)
		return roles
	})
	for _, r := range rules {
		applies := r.appliesTo(ctx, c, func(role string) bool { return slices.Contains(roles(), role) })
		switch {
		case failure != nil || ctx.Err() != nil:
			return refusal(c, "yoda-proxy cannot tell which pg_hba.conf entry applies to")
		case applies == no:
		case r.Method == "reject":
			return refusal(c, "pg_hba.conf rejects connection for")
		case !r.isMetBy(c.Challenge):
			return refusal(c, "yoda-proxy cannot carry out the login that pg_hba.conf asks of").
				WithHint("Give the client's address and the proxy's the same password method in the upstream's pg_hba.conf.")
		case applies == yes:
			return nil
		}
	}
	return refusal(c, "no pg_hba.conf entry for")
}

func refusal(c *Client, lead string) *pgerr.Error {
	encryption := "no encryption"
	if c.TLS {
		encryption = "SSL encryption"
	}
	return pgerr.New(codes.InvalidAuthorizationSpecification, `%s host "%s", user "%s", database "%s", %s`, lead, c.Address, c.User, c.Database, encryption)
}

// read returns nil if the rules have never been read, or may not be any more.
func (g *Gate) read(ctx context.Context) []rule {
	var rules []rule
	err := g.session.Do(ctx, func(conn *postgres.Conn) error { return conn.Select(ctx, &rules, rulesSQL) })
	switch {
	case postgres.Code(err) == codes.InsufficientPrivilege:
		g.loaded.Store(nil)
	case err == nil && !slices.ContainsFunc(rules, func(r rule) bool { return r.Broken }):
		g.loaded.Store(&rules)
	}
	if loaded := g.loaded.Load(); loaded != nil {
		return *loaded
	}
	return nil
}

// rolesSQL lists a role and those that it is a member of. Unlike pg_has_role, it makes no superuser a member of all.
const rolesSQL = `WITH RECURSIVE held (oid) AS (SELECT oid FROM pg_roles WHERE rolname = $1
	UNION SELECT roleid FROM pg_auth_members JOIN held ON held.oid = member) SELECT rolname::text FROM pg_roles JOIN held USING (oid)`

func (g *Gate) rolesOf(ctx context.Context, user string) (roles []string, err error) {
	err = g.session.Do(ctx, func(conn *postgres.Conn) error {
		rows, err := pgtypes.Collect(conn.Query(ctx, rolesSQL, []pgtypes.Type{pgtypes.Text}, []byte(user)))
		for _, row := range rows {
			roles = append(roles, row[0].Text())
		}
		return err
	})
	return roles, err
}
