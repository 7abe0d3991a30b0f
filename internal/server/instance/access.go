package instance

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/router/local"
	"github.com/yoda-proxy/yoda/wire"
	"github.com/yoda-proxy/yoda/wire/login"
)

// access is the part of the configuration that Reload replaces.
type access struct {
	users []config.User
	roles []config.Role
	// certificate is nil without TLS.
	certificate *tls.Certificate
}

func loadAccess(c *config.Config) (*access, error) {
	if ModeOf(c) == Proxy && len(c.Users) > 0 {
		return nil, errors.New("[[users]] cannot be used in front of an upstream, whose own roles and passwords apply")
	}
	a := &access{users: c.Users, roles: c.Roles}
	if c.Server.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(c.Server.TLSCert, c.Server.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("cannot load tls_cert and tls_key: %w", err)
		}
		a.certificate = &certificate
	}
	return a, nil
}

// newServer returns the protocol's server, still without a handler.
func (in *Instance) newServer() (*wire.Server, error) {
	a, err := loadAccess(in.config)
	if err != nil {
		return nil, err
	}
	in.access.Store(a)
	limits := in.config.Server
	server := &wire.Server{
		Logger: in.logger, Defaults: in.roleDefaults, RequireTLS: limits.RequireTLS,
		MaxConnections: limits.MaxConnections, MaxMessageSize: int(limits.MaxMessageSize.Bytes()),
		LoginTimeout: limits.LoginTimeout.Or(0), StallTimeout: limits.StallTimeout.Or(0),
	}
	if a.certificate != nil {
		server.TLS = &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return in.access.Load().certificate, nil },
			// A resumed session could rest on an earlier certificate than the one that its login is bound to.
			SessionTicketsDisabled: true,
		}
	}
	return server, nil
}

// Reload applies a completed configuration's users, roles and certificate to the connections that come from now on.
// It also takes the fraction of shadow reads, and lifts their pins. On an error nothing changes.
func (in *Instance) Reload(c *config.Config) error {
	next, err := loadAccess(c)
	switch before := in.access.Load(); {
	case err != nil:
		return err
	case (len(next.users) == 0) != (len(before.users) == 0):
		return errors.New("turning logins on or off takes a restart")
	case (next.certificate == nil) != (before.certificate == nil):
		return errors.New("turning TLS on or off takes a restart")
	}
	in.access.Store(next)
	for _, db := range in.databases() {
		db.shadow.Reset(c.Engine.Shadow)
	}
	return nil
}

func (in *Instance) roleDefaults(user string) (defaults []wire.Parameter) {
	for _, role := range in.access.Load().roles {
		if role.Name == user {
			defaults = []wire.Parameter{{Name: "yoda.route", Value: role.Route}, {Name: "yoda.consistency", Value: role.Consistency}}
		}
	}
	return slices.DeleteFunc(defaults, func(setting wire.Parameter) bool { return setting.Value == "" })
}

func (in *Instance) listsHistory(user string) bool {
	return slices.ContainsFunc(in.access.Load().roles, func(role config.Role) bool { return role.Name == user && role.ListHistory })
}

// authenticate checks the verifier of a configured user, or else that of the role. Without configured users, a name that has none gets in.
func (in *Instance) authenticate(conn *wire.Conn, role *catalog.Account) (local.Rights, error) {
	a, name := in.access.Load(), conn.Startup.User
	hasPassword := role != nil && role.Verifier != ""
	// Only the owner of the state can reach the control socket, or connect from inside the process.
	if !conn.OverTCP() || len(a.users) == 0 && !hasPassword {
		return local.Rights{}, nil
	}
	user, known := config.User{}, true
	switch at := slices.IndexFunc(a.users, func(user config.User) bool { return user.Name == name }); {
	case at >= 0:
		user = a.users[at]
	case hasPassword:
		user.Verifier = role.Verifier
		known = role.ValidUntil == nil || *role.ValidUntil > pgtypes.TimestampOf(time.Now())
	default:
		user.Verifier, known = a.users[0].Verifier, false
	}
	verifier, err := login.ParseVerifier(user.Verifier)
	if err != nil {
		return local.Rights{}, err
	}
	if !known {
		verifier = verifier.Decoy(name)
	}
	var leaf *x509.Certificate
	if a.certificate != nil {
		leaf = a.certificate.Leaf
	}
	if err = verifier.Authenticate(conn, leaf); pgerr.Is(err, codes.InvalidPassword) {
		in.logger.Warn("login failed", "user", name, "known", known, "client", conn.RemoteAddr().String())
	}
	return local.Rights{OwnRoleOnly: len(a.users) > 0, ReadOnly: user.ReadOnly, NoHistory: user.History != nil && !*user.History}, err
}
