package config

import (
	"slices"

	"github.com/yoda-proxy/yoda/wire/login"
)

// User is one of [[users]]: a login for the modes that have their own catalog.
type User struct {
	Name     string `toml:"name"`
	Verifier string `toml:"verifier"`
	ReadOnly bool   `toml:"read_only"`
	// History is true if it is not set.
	History *bool `toml:"history"`
}

// Role is one of [[roles]]: the settings with which a user's connections start, in any mode.
type Role struct {
	Name        string `toml:"name"`
	Route       string `toml:"route"`
	Consistency string `toml:"consistency"`
	// ListHistory adds the history schemas to an upstream's catalog, as this role sees it.
	ListHistory bool `toml:"list_history"`
}

// maxMessageSize is the most that a message's header can announce in Postgres.
const maxMessageSize = 1 << 30

func (c *Config) checkAccess(check *checker) {
	server := check.section("server")
	server.require("require_tls", !c.Server.RequireTLS || c.Server.TLSCert != "", "needs tls_cert and tls_key")
	server.require("max_connections", c.Server.MaxConnections >= 0, "must not be negative")
	server.valid("max_message_size", c.Server.MaxMessageSize.check())
	server.require("max_message_size", c.Server.MaxMessageSize.Bytes() <= maxMessageSize, "must be at most 1GB")
	server.valid("login_timeout", c.Server.LoginTimeout.check())
	server.valid("stall_timeout", c.Server.StallTimeout.check())
	server.valid("drain_timeout", c.Server.DrainTimeout.check())
	for i, user := range c.Users {
		entry := check.section("").item("users", i)
		entry.require("name", user.Name != "", "is required")
		entry.require("name", !slices.ContainsFunc(c.Users[:i], func(other User) bool { return other.Name == user.Name }), "is used twice")
		_, err := login.ParseVerifier(user.Verifier)
		entry.valid("verifier", err)
	}
	for i, role := range c.Roles {
		entry := check.section("").item("roles", i)
		entry.require("name", role.Name != "", "is required")
		entry.require("name", !slices.ContainsFunc(c.Roles[:i], func(other Role) bool { return other.Name == role.Name }), "is used twice")
		entry.oneOf("route", role.Route, "auto", "olap", "oltp", "cluster")
		entry.oneOf("consistency", role.Consistency, "strong", "eventual")
	}
}
