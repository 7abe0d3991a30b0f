// Package config reads and checks the configuration file.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
)

// DefaultFile is read, if it exists, when no file is named.
const DefaultFile = "htap.toml"

// DefaultListen is where the server takes clients unless told otherwise.
const DefaultListen = "127.0.0.1:5433"

// The sync modes.
const (
	Temporal    = "temporal"
	Destructive = "destructive"
)

// Config is the whole configuration. The zero value, after Complete, is the default.
type Config struct {
	Server  Server   `toml:"server"`
	Engine  Engine   `toml:"engine"`
	Tables  []Table  `toml:"tables"`
	Sidecar *Sidecar `toml:"sidecar"`
	Users   []User   `toml:"users"`
	Roles   []Role   `toml:"roles"`
	Backup  Backup   `toml:"backup"`
	Lake    Lake     `toml:"lake"`
	Cluster Cluster  `toml:"cluster"`

	// Warnings are about settings that were accepted but do not do what they say.
	Warnings []string `toml:"-"`
}

// Server is the [server] section.
type Server struct {
	Listen  string `toml:"listen"`
	TLSCert string `toml:"tls_cert"`
	TLSKey  string `toml:"tls_key"`

	RequireTLS     bool     `toml:"require_tls"`
	MaxConnections int      `toml:"max_connections"`
	MaxMessageSize Size     `toml:"max_message_size"`
	LoginTimeout   Duration `toml:"login_timeout"`
	StallTimeout   Duration `toml:"stall_timeout"`
	DrainTimeout   Duration `toml:"drain_timeout"`

	HTTP string `toml:"http"`
	// HTTPToken is a secret.
	HTTPToken string `toml:"http_token"`
}

// Engine is the [engine] section.
type Engine struct {
	Database     string   `toml:"database"`
	DataDir      string   `toml:"data_dir"`
	OLTPPath     string   `toml:"oltp_path"`
	OLAPBackend  string   `toml:"olap_backend"`
	OLAPPath     string   `toml:"olap_path"`
	OLAPInMemory bool     `toml:"olap_in_memory"`
	SyncMode     string   `toml:"sync_mode"`
	SyncInterval Duration `toml:"sync_interval"`
	MaxLag       Duration `toml:"max_lag"`
	Shadow       float64  `toml:"shadow"`
	MemoryLimit  Size     `toml:"memory_limit"`
	StorageMode  string   `toml:"storage_mode"`
	StoragePath  string   `toml:"storage_path"`
	KeepLocal    Duration `toml:"keep_local"`
}

// Load reads a configuration file. Relative paths in it count from its own folder.
func Load(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration: %w", err)
	}
	config, err := Parse(path, text)
	if err != nil {
		return nil, err
	}
	for _, setting := range config.paths() {
		if *setting != "" && !filepath.IsAbs(*setting) && !isURL(*setting) {
			*setting = filepath.Join(filepath.Dir(path), *setting)
		}
	}
	return config, nil
}

func (c *Config) paths() []*string {
	engine := &c.Engine
	return append(c.Sidecar.paths(), &c.Backup.Path, &c.Server.TLSCert, &c.Server.TLSKey, &engine.DataDir, &engine.OLTPPath, &engine.OLAPPath, &engine.StoragePath)
}

// Parse reads a configuration's text. Errors start with name and the line.
func Parse(name string, text []byte) (*Config, error) {
	text, err := decodeText(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	config := &Config{}
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(config); err != nil {
		return nil, explainDecodeError(name, text, err)
	}
	c := &checker{file: name, lines: indexLines(text)}
	config.check(c)
	return config, errors.Join(c.problems...)
}

func (c *Config) check(check *checker) {
	engine := check.section("engine")
	engine.oneOf("olap_backend", c.Engine.OLAPBackend, "duckdb", "datafusion")
	engine.oneOf("sync_mode", c.Engine.SyncMode, Temporal, Destructive)
	engine.oneOf("storage_mode", c.Engine.StorageMode, "parquet")
	engine.valid("sync_interval", c.Engine.SyncInterval.check())
	engine.valid("max_lag", c.Engine.MaxLag.check())
	engine.require("shadow", c.Engine.Shadow >= 0 && c.Engine.Shadow <= 1, "must be a fraction from 0 to 1")
	engine.valid("memory_limit", c.Engine.MemoryLimit.check())
	engine.require("olap_in_memory", !c.Engine.OLAPInMemory || c.Engine.OLAPPath == "", "cannot be true while olap_path is set")
	engine.require("storage_mode", c.Engine.StorageMode == "" || c.Engine.StoragePath != "", "needs a storage_path")
	engine.valid("keep_local", c.Engine.KeepLocal.check())
	engine.require("keep_local", c.Engine.KeepLocal == "" || c.Engine.StorageMode != "", `needs storage_mode = "parquet"`)
	engine.require("keep_local", c.Engine.KeepLocal == "" || !c.Engine.OLAPInMemory, "cannot be set while olap_in_memory is true")
	check.section("server").require("tls_cert", (c.Server.TLSCert == "") == (c.Server.TLSKey == ""), "and tls_key must be set together")
	if c.Engine.OLAPBackend == "datafusion" {
		c.Warnings = append(c.Warnings, `olap_backend = "datafusion" is served by DuckDB`)
	}
	c.checkAccess(check)
	checkTables(check, c.Tables)
	c.Backup.check(check.section("backup"))
	c.Lake.check(check.section("lake"))
	c.Cluster.check(check.section("cluster"), c.Engine.StorageMode != "")
	c.Sidecar.check(check.section("sidecar"))
}

// Overrides are settings from flags, the environment or a Go program. Those that are not empty win over the file.
type Overrides struct {
	Listen, DataDir, SQLitePath, SyncMode, Upstream, HTTP, HTTPToken string
	RelayOnly                                                        bool
}

// Complete applies the overrides, and then the defaults that do not depend on stored state.
func (c *Config) Complete(o Overrides) error {
	if err := checkChoice(o.SyncMode, Temporal, Destructive); err != nil {
		return fmt.Errorf("sync mode %w", err)
	}
	override(&c.Server.Listen, o.Listen, DefaultListen)
	override(&c.Server.HTTP, o.HTTP, "")
	override(&c.Server.HTTPToken, o.HTTPToken, "")
	override(&c.Engine.SyncMode, o.SyncMode, "")
	override(&c.Engine.OLTPPath, o.SQLitePath, "")
	dataDir := "yoda-data"
	if c.Engine.OLTPPath != "" {
		dataDir = c.Engine.OLTPPath + ".yoda"
	}
	override(&c.Engine.DataDir, o.DataDir, dataDir)
	if o.Upstream != "" {
		if c.Sidecar == nil {
			c.Sidecar = &Sidecar{}
		}
		c.Sidecar.Source, c.Sidecar.SourceType, c.Sidecar.ForwardWrites = o.Upstream, SourcePostgres, true
	}
	if c.Sidecar != nil && c.Sidecar.ForwardWrites {
		c.Sidecar.RelayOnly = c.Sidecar.RelayOnly || o.RelayOnly
	} else if o.RelayOnly || c.Sidecar != nil && c.Sidecar.RelayOnly {
		return errors.New("a relay-only instance needs --upstream, or forward_writes = true")
	}
	if s := c.Sidecar; s != nil && !s.ForwardWrites && (s.Databases != nil || s.CaptureSource != "") {
		return errors.New("databases and capture_source under [sidecar] need --upstream, or forward_writes = true")
	}
	return c.Sidecar.complete()
}

func override(setting *string, given, fallback string) {
	switch {
	case given != "":
		*setting = given
	case *setting == "":
		*setting = fallback
	}
}

// PollInterval is the period of polling.
func (c *Config) PollInterval() time.Duration {
	return c.Engine.SyncInterval.Or(500 * time.Millisecond)
}

// OfDatabase returns the configuration of one of the upstream's further databases, whose files are in that folder of the first one's.
func (c *Config) OfDatabase(folder string) *Config {
	own, sidecar := *c, *c.Sidecar
	own.Sidecar, own.Warnings, own.Engine.OLAPPath, sidecar.WatermarkPath = &sidecar, nil, "", ""
	own.Engine.DataDir = filepath.Join(c.Engine.DataDir, folder)
	if c.Engine.StoragePath != "" {
		own.Engine.StoragePath = strings.TrimSuffix(c.Engine.StoragePath, "/") + "/" + folder
	}
	return &own
}
