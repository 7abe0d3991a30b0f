package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Routes lists the ways by which a client's connection is to reach the source, in the order in which to try them.
// Where target_session_attrs chooses among servers, those are the ways to the one that this process's own sessions
// have found: the choice takes a login, and a client's login cannot be repeated on another server.
func (s *Source) Routes(ctx context.Context) []*pgconn.FallbackConfig {
	routes := routesOf(s.config)
	if !s.choosesServer() {
		return routes
	}
	switch reached := s.reached.Load(); {
	case reached == nil:
		return nil
	case *reached == anyServer:
		return routes
	default:
		return slices.DeleteFunc(routes, func(route *pgconn.FallbackConfig) bool { return !s.leadsTo(ctx, route, *reached) })
	}
}

// anyServer is what has been reached while the source refuses this process's own login, which must not keep clients out.
const anyServer = ""

// Relocate looks for the server anew, as after a failover, and reports whether Routes are worth another try.
func (s *Source) Relocate(ctx context.Context) bool {
	if !s.choosesServer() {
		return false
	}
	conn, err := s.Connect(ctx)
	const invalidAuthorization = "28"
	switch {
	case err == nil:
		conn.Close()
	case strings.HasPrefix(string(Code(err)), invalidAuthorization):
		s.reached.Store(new(anyServer))
	default:
		return false
	}
	return true
}

func routesOf(config *pgconn.Config) []*pgconn.FallbackConfig {
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	return append([]*pgconn.FallbackConfig{first}, config.Fallbacks...)
}

func (s *Source) choosesServer() bool {
	elsewhere := func(route *pgconn.FallbackConfig) bool {
		return route.Host != s.config.Host || route.Port != s.config.Port
	}
	return s.config.ValidateConnect != nil && slices.ContainsFunc(s.config.Fallbacks, elsewhere)
}

func (s *Source) leadsTo(ctx context.Context, route *pgconn.FallbackConfig, address string) bool {
	hosts := []string{route.Host}
	if network, _ := pgconn.NetworkAddress(route.Host, route.Port); network == "tcp" {
		hosts, _ = s.config.LookupFunc(ctx, route.Host) // A name that does not resolve leads nowhere.
	}
	return slices.ContainsFunc(hosts, func(host string) bool {
		_, candidate := pgconn.NetworkAddress(host, route.Port)
		return candidate == address
	})
}
