package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// keywords are libpq's that pgconn does not know, and would send to the server as settings. Each is followed, or refused
// if it asks for a protection that cannot be given.
var keywords = map[string]func(c *conninfo, value string) error{
	"keepalives": number(func(c *conninfo, n int) {
		if c.dialer.KeepAliveConfig.Enable = n != 0; n == 0 {
			c.dialer.KeepAlive = -1
		}
	}),
	"keepalives_idle":     number(func(c *conninfo, n int) { c.dialer.KeepAliveConfig.Idle = time.Duration(n) * time.Second }),
	"keepalives_interval": number(func(c *conninfo, n int) { c.dialer.KeepAliveConfig.Interval = time.Duration(n) * time.Second }),
	"keepalives_count":    number(func(c *conninfo, n int) { c.dialer.KeepAliveConfig.Count = n }),

	"hostaddr":                  (*conninfo).pinAddresses,
	"fallback_application_name": ignore, // Our own name is the fallback.
	"ssl_min_protocol_version":  tlsVersion(func(c *tls.Config, version uint16) { c.MinVersion = version }),
	"ssl_max_protocol_version":  tlsVersion(func(c *tls.Config, version uint16) { c.MaxVersion = version }),

	"gssencmode": only("disable", "prefer"), "gssdelegation": only("0"), "gsslib": ignore,
	"load_balance_hosts": only("disable", "random"), // The written order is as good as a random one.
	"replication":        only("0", "false", "no", "off"),
	"requiressl":         only("0"), "sslcompression": ignore, "sslkeylogfile": ignore,
	"requirepeer": only(), "sslcrl": only(), "sslcrldir": only(), "scram_client_key": only(), "scram_server_key": only(),
	"oauth_issuer": only(), "oauth_client_id": only(), "oauth_client_secret": only(), "oauth_scope": only(),
}

type conninfo struct {
	*pgconn.Config
	dialer net.Dialer
}

// followKeywords takes libpq's own keywords out of the settings for the server.
func followKeywords(config *pgconn.Config) error {
	c := &conninfo{Config: config, dialer: net.Dialer{Timeout: config.ConnectTimeout, KeepAliveConfig: net.KeepAliveConfig{Enable: true}}}
	config.DialFunc = c.dialer.DialContext
	for keyword, follow := range keywords {
		value := config.RuntimeParams[keyword]
		if delete(config.RuntimeParams, keyword); value == "" {
			continue
		}
		if err := follow(c, value); err != nil {
			return fmt.Errorf("%s in the source's connection string %w", keyword, err)
		}
	}
	return nil
}

func ignore(*conninfo, string) error { return nil }

func only(values ...string) func(*conninfo, string) error {
	return func(_ *conninfo, value string) error {
		switch {
		case slices.Contains(values, value):
			return nil
		case len(values) == 0:
			return errors.New("is not supported")
		}
		return fmt.Errorf("is supported only as %s", strings.Join(values, " or "))
	}
}

func number(set func(*conninfo, int)) func(*conninfo, string) error {
	return func(c *conninfo, value string) error {
		n, err := strconv.Atoi(strings.TrimSpace(value))
		if err != nil {
			return errors.New("must be a whole number")
		}
		set(c, max(n, 0))
		return nil
	}
}

func tlsVersion(set func(*tls.Config, uint16)) func(*conninfo, string) error {
	return func(c *conninfo, value string) error {
		at := slices.Index([]string{"tlsv1", "tlsv1.1", "tlsv1.2", "tlsv1.3"}, strings.ToLower(value))
		if at < 0 {
			return errors.New("must be TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3")
		}
		for _, route := range routesOf(c.Config) {
			if route.TLSConfig != nil {
				set(route.TLSConfig, tls.VersionTLS10+uint16(at))
			}
		}
		return nil
	}
}

// pinAddresses gives each host its address. The hosts' names still count for certificates.
func (c *conninfo) pinAddresses(list string) error {
	addresses, pinned := strings.Split(list, ","), map[string]string{}
	for _, route := range routesOf(c.Config) {
		if _, seen := pinned[route.Host]; !seen {
			pinned[route.Host] = addresses[min(len(pinned), len(addresses)-1)]
		}
	}
	if len(pinned) != len(addresses) || slices.ContainsFunc(addresses, func(address string) bool { return net.ParseIP(address) == nil }) {
		return errors.New("needs one numeric address for each host")
	}
	c.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{pinned[host]}, nil }
	return nil
}

// needsHost reports whether only hostaddr says where the server is. pgconn has then chosen a Unix socket, and so no TLS.
func needsHost(config *pgconn.Config) bool {
	network, _ := pgconn.NetworkAddress(config.Host, config.Port)
	return network != "tcp" && config.RuntimeParams["hostaddr"] != ""
}

func withHost(conninfo, host string) string {
	switch {
	case !strings.HasPrefix(conninfo, "postgres://") && !strings.HasPrefix(conninfo, "postgresql://"):
		return conninfo + " host=" + host
	case strings.Contains(conninfo, "?"):
		return conninfo + "&host=" + host
	}
	return conninfo + "?host=" + host
}
