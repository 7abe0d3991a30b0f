package config

import (
	"net/url"
	"strings"
	"time"
)

// DefaultKeepSnapshots is how long a replaced snapshot of the lake stays readable unless told otherwise.
const DefaultKeepSnapshots = 5 * time.Minute

// DefaultCache is "1GB".
const DefaultCache = 1 << 30

// DefaultNamespace is where in a catalog the tables are unless told otherwise.
const DefaultNamespace = "yoda"

// Lake is the [lake] section: how the Iceberg tables are kept, and where they are announced.
type Lake struct {
	KeepSnapshots Duration `toml:"keep_snapshots"`
	// Cache bounds the local copies of versions that are only in the lake.
	Cache Size `toml:"cache"`
	// Catalog is the URL of a REST catalog.
	Catalog   string `toml:"catalog"`
	Warehouse string `toml:"warehouse"`
	Namespace string `toml:"namespace"`
	// Token and Credential are secrets. The latter is OAuth's, as "id:secret", and is sent to TokenURL.
	Token      string `toml:"token"`
	Credential string `toml:"credential"`
	TokenURL   string `toml:"token_url"`
	Scope      string `toml:"scope"`
}

func (l Lake) check(check section) {
	check.valid("keep_snapshots", l.KeepSnapshots.check())
	check.valid("cache", l.Cache.check())
	const wantURL = "must be a URL such as https://host:8181, without a user or a query"
	check.require("catalog", l.Catalog == "" || isPlainHTTP(l.Catalog), wantURL)
	check.require("token_url", l.TokenURL == "" || isPlainHTTP(l.TokenURL), wantURL)
	for _, s := range [][2]string{{"warehouse", l.Warehouse}, {"namespace", l.Namespace}, {"token", l.Token}, {"credential", l.Credential}} {
		check.require(s[0], s[1] == "" || l.Catalog != "", "needs a catalog")
	}
	check.require("credential", l.Credential == "" || strings.Contains(l.Credential, ":"), `must have the form "id:secret"`)
	check.require("credential", l.Credential == "" || l.Token == "", "cannot be set together with token")
	check.require("token_url", l.TokenURL == "" || l.Credential != "", "needs a credential")
	check.require("scope", l.Scope == "" || l.Credential != "", "needs a credential")
}

func isPlainHTTP(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil && u.RawQuery == ""
}
