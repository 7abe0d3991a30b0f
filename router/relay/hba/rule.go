package hba

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgregex"
)

// rule is a row of pg_hba_file_rules.
type rule struct {
	Type                      string
	Databases, Users, Options []string
	Address, Netmask          string
	Method                    string
	// Broken is set for a line that cannot be parsed, for which the server refuses the whole file.
	Broken bool
}

const rulesSQL = `SELECT type, database AS databases, user_name AS users, options, address, netmask, auth_method AS method,
	type IS NULL AS broken FROM pg_hba_file_rules`

// verdict is whether a rule applies to a client.
type verdict uint8

const (
	no verdict = iota
	// unknown is for a rule about the upstream's own networks, which only it knows.
	unknown
	yes
)

func verdictOf(applies bool) verdict {
	if applies {
		return yes
	}
	return no
}

func (r rule) appliesTo(ctx context.Context, c *Client, isMember func(role string) bool) verdict {
	switch r.Type {
	case "host", "hostnogssenc":
	case "hostssl", "hostnossl":
		if c.TLS != (r.Type == "hostssl") {
			return no
		}
	default:
		return no
	}
	database := func(token string) bool {
		switch token {
		case "sameuser":
			return c.Database == c.User
		case "samerole", "samegroup":
			return isMember(c.Database)
		}
		return token != "replication" && matches(ctx, token, c.Database)
	}
	user := func(token string) bool {
		if group, isGroup := strings.CutPrefix(token, "+"); isGroup {
			return isMember(group)
		}
		return matches(ctx, token, c.User)
	}
	if !slices.ContainsFunc(r.Databases, database) || !slices.ContainsFunc(r.Users, user) {
		return no
	}
	return r.covers(ctx, c)
}

func matches(ctx context.Context, token, name string) bool {
	if pattern, isPattern := strings.CutPrefix(token, "/"); isPattern && token != name {
		compiled, err := pgregex.Compile(pattern, 0)
		if err != nil {
			return false
		}
		found, _ := compiled.Matches(ctx, name)
		return found
	}
	return token == "all" || token == name
}

func (r rule) covers(ctx context.Context, c *Client) verdict {
	switch r.Address {
	case "all":
		return yes
	case "samehost", "samenet":
		if !c.BesideUpstream {
			return unknown
		}
		own, err := net.InterfaceAddrs()
		if err != nil {
			return unknown
		}
		return verdictOf(slices.ContainsFunc(own, func(address net.Addr) bool {
			network, is := address.(*net.IPNet)
			return is && (network.IP.Equal(c.Address.AsSlice()) || r.Address == "samenet" && network.Contains(c.Address.AsSlice()))
		}))
	}
	address, err := netip.ParseAddr(r.Address)
	if err != nil {
		return verdictOf(isNamed(ctx, c.Address, r.Address))
	}
	mask, _ := netip.ParseAddr(r.Netmask)
	return verdictOf(address.Is4() == c.Address.Is4() && net.IP(address.AsSlice()).Mask(mask.AsSlice()).Equal(net.IP(c.Address.AsSlice()).Mask(mask.AsSlice())))
}

// isNamed reports whether an address has a host name, or one with that suffix, which leads back to the address.
func isNamed(ctx context.Context, address netip.Addr, pattern string) bool {
	names, _ := net.DefaultResolver.LookupAddr(ctx, address.String()) // As in Postgres, a failure is no match.
	return slices.ContainsFunc(names, func(name string) bool {
		name, pattern := strings.ToLower(strings.TrimSuffix(name, ".")), strings.ToLower(pattern)
		if name != pattern && (!strings.HasPrefix(pattern, ".") || !strings.HasSuffix(name, pattern)) {
			return false
		}
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		return slices.ContainsFunc(addresses, func(other netip.Addr) bool { return other.Unmap() == address })
	})
}

// isMetBy reports whether the login that the upstream asks of the proxy's address proves what the rule asks of the client's.
func (r rule) isMetBy(challenge Challenge) bool {
	if slices.ContainsFunc(r.Options, func(option string) bool { return strings.HasPrefix(option, "clientcert=") }) {
		return false
	}
	switch r.Method {
	case "trust":
		return true
	case "scram-sha-256", "md5", "password":
		return challenge != NoPassword
	case "ldap", "pam", "radius", "bsd":
		return challenge == ClearPassword
	}
	return false
}
