package pgtypes

import (
	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// OwnVersion is the major version of Postgres whose behaviour is written here.
const OwnVersion = 15

// Upstream is another Postgres server, as far as values depend on it. Many goroutines may use it at once.
type Upstream interface {
	// Version is its major version.
	Version() int
	// CheckZone fails with 0A000 unless a time zone's name means there what it means here, which may be nothing.
	CheckZone(name string) error
}

// Version is the major version of Postgres whose answers are wanted.
func (env *Env) Version() int {
	if env.Upstream == nil {
		return OwnVersion
	}
	return env.Upstream.Version()
}

// Across reports whether what changed in a major version lies between ours and the one whose answers are wanted.
func (env *Env) Across(version int) bool {
	return (env.Version() >= version) != (OwnVersion >= version)
}

// Unproven refuses something that the wanted version may do in another way.
func (env *Env) Unproven(what string) error {
	return pgerr.Unsupported("%s as Postgres %d does", what, env.Version())
}

// CheckZone fails unless the session's time zone has the same rules upstream.
func (env *Env) CheckZone() error {
	if env.Upstream == nil {
		return nil
	}
	return env.Upstream.CheckZone(env.Zone.String())
}

// FindRule is datetime.FindRule for a name that means the same upstream.
func (env *Env) FindRule(name string) (datetime.Rule, error) {
	rule, err := datetime.FindRule(name)
	if env.Upstream == nil {
		return rule, err
	}
	if doubt := env.checkRule(name, rule, err == nil); doubt != nil {
		return rule, doubt
	}
	return rule, err
}

func (env *Env) checkRule(name string, rule datetime.Rule, known bool) error {
	switch {
	case env.Across(18) && datetime.Redefines(env.Zone, name): // The session's own abbreviations come first there.
		return env.Unproven("reading this time zone abbreviation")
	case !known:
		return env.Upstream.CheckZone(name)
	case rule.Zone() != nil:
		return env.Upstream.CheckZone(rule.Zone().String())
	}
	return nil
}
