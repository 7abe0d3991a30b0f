// Package settings holds a connection's run-time parameters, with Postgres's names, checks and spellings.
package settings

import (
	"cmp"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

const lastRoute = "yoda.last_route"

var defaults = sync.OnceValue(func() *Values {
	v := &Values{changed: map[string]string{}}
	for _, p := range parameters() {
		if p.apply == nil {
			continue
		}
		if _, err := p.apply(v, p.initial); err != nil {
			panic("default of " + p.name + ": " + err.Error())
		}
	}
	return v
})

// Settings are one connection's. Changes are transactional: see Begin.
type Settings struct {
	// LastRoute is what yoda.last_route shows.
	LastRoute Route
	// Guard is nil if the connection may set anything.
	Guard Guard

	state
	// initial is what RESET returns to.
	initial *Values
	// custom holds the user's own dotted parameters, which stay defined whatever rolls back.
	custom map[string]*parameter
	// reported is the state that the client was last told of.
	reported *Values
	// started is set once the transaction has run a query.
	started bool
}

// Guard decides what a connection's role may set.
type Guard interface {
	// MayBecome checks a value of role or session_authorization. For a RESET it is empty.
	MayBecome(parameter, name string) error
	// IsSuperuser reports whether the current user is one.
	IsSuperuser() bool
}

func (p *parameter) namesRole() bool { return p.name == "role" || p.name == "session_authorization" }

// NeedsSuperuser reports whether only a superuser may set a parameter.
func NeedsSuperuser(name string) bool {
	p := parameters()[strings.ToLower(name)]
	return p != nil && strings.HasPrefix(p.context, "superuser")
}

// CheckSuperuser is the error for such a parameter, and nil for any other.
func CheckSuperuser(name string) error {
	if NeedsSuperuser(name) {
		return pgerr.New(codes.InsufficientPrivilege, `permission denied to set parameter "%s"`, name)
	}
	return nil
}

func (s *Settings) checkAllowed(p *parameter, value string) error {
	switch {
	case s.Guard == nil:
	case p.namesRole():
		return s.Guard.MayBecome(p.name, value)
	case NeedsSuperuser(p.name) && !s.Guard.IsSuperuser():
		return CheckSuperuser(p.name)
	}
	return nil
}

// state is all that a rollback restores.
type state struct {
	// current is in force now, and lasting once the transaction commits. SET LOCAL makes them differ.
	current, lasting *Values
	mode             Mode
	inSavepoint      bool
}

// New returns the settings of a connection by user. Its start-up parameters are Set, and then kept by Started.
func New(user string) *Settings {
	v, _ := defaults().with(parameters()["session_authorization"], user) // Any name is valid.
	return &Settings{state: state{current: v, lasting: v, mode: v.defaultMode}, initial: v, LastRoute: RouteOLTP}
}

// Started makes the present values those that RESET returns to.
func (s *Settings) Started() { s.initial = s.current }

// Current returns the values in force. The pointer changes whenever one of them does.
func (s *Settings) Current() *Values { return s.current }

func (s *Settings) find(name string) *parameter {
	key := strings.ToLower(name)
	return cmp.Or(parameters()[key], s.custom[key])
}

var customName = regexp.MustCompile(`^(?:[A-Za-z_[:^ascii:]][\w$[:^ascii:]]*(?:\.|$)){2,}$`)

// findOrDefine finds a parameter that is about to be changed. Any dotted name outside yoda's is a new one.
func (s *Settings) findOrDefine(name string) (*parameter, error) {
	if p := s.find(name); p != nil {
		return p, p.checkChangeable()
	}
	invalid := pgerr.New(codes.InvalidName, `invalid configuration parameter name "%s"`, name)
	switch {
	case !strings.Contains(name, "."):
		return nil, unrecognized(name)
	case !customName.MatchString(name) || strings.HasSuffix(name, "."):
		return nil, invalid.WithDetail("Custom parameter names must be two or more simple identifiers separated by dots.")
	case strings.HasPrefix(strings.ToLower(name), "yoda."):
		return nil, invalid.WithDetail(`"yoda" is a reserved prefix.`)
	}
	if s.custom == nil {
		s.custom = map[string]*parameter{}
	}
	p := &parameter{name: name, kind: "string", context: "user", hidden: true}
	s.custom[strings.ToLower(name)] = p
	return p, nil
}

// Set changes a parameter, until the end of the transaction if local.
func (s *Settings) Set(name, value string, local bool) error {
	p, err := s.findOrDefine(name)
	if err != nil {
		return err
	}
	if value, err = p.normalize(value); err != nil {
		return err
	}
	if p.namesRole() && value == "" {
		return p.invalid(value)
	}
	if err := s.checkAllowed(p, value); err != nil {
		return err
	}
	return s.assign(p, value, local)
}

// Reset returns a parameter to the value that it had when the connection started.
func (s *Settings) Reset(name string, local bool) error {
	p, err := s.findOrDefine(name)
	if err != nil {
		return err
	}
	if err := s.checkAllowed(p, ""); err != nil {
		return err
	}
	return s.assign(p, s.initial.held(p), local)
}

// ResetAll resets everything but the user, the role and the transaction's mode.
func (s *Settings) ResetAll() {
	reset := func(old *Values) *Values {
		v := s.initial
		for _, name := range []string{"session_authorization", "role", "is_superuser"} {
			v, _ = v.with(parameters()[name], old.held(parameters()[name])) // Any name is valid.
		}
		return v
	}
	s.current, s.lasting = reset(s.current), reset(s.lasting)
}

func (s *Settings) assign(p *parameter, value string, local bool) error {
	if _, isMode := s.mode.held(p.name); isMode {
		return s.changeMode(p.name, value)
	}
	next, err := s.current.with(p, value)
	switch {
	case err != nil:
		return err
	case local:
	case s.lasting == s.current:
		s.lasting = next
	default:
		lasting, err := s.lasting.with(p, next.held(p))
		if err != nil {
			return err
		}
		s.lasting = lasting
	}
	s.current = next
	if p.name == "session_authorization" {
		return s.assign(parameters()["role"], "none", local)
	} else if p.name == "role" && s.Guard != nil {
		return s.assign(parameters()["is_superuser"], onOff(s.Guard.IsSuperuser()), local)
	}
	return nil
}

func (s *Settings) held(p *parameter) string {
	if value, isMode := s.mode.held(p.name); isMode {
		return value
	} else if p.name == lastRoute {
		return string(s.LastRoute)
	}
	return s.current.held(p)
}

// Show returns a parameter's name in its own spelling, and its value as SHOW gives it.
func (s *Settings) Show(name string) (canonical, value string, err error) {
	p := s.find(name)
	if p == nil {
		return "", "", unrecognized(name)
	}
	return p.name, p.display(s.held(p)), nil
}

// Lookup is Show for a caller to whom an unknown name is no error.
func (s *Settings) Lookup(name string) (value string, found bool) {
	p := s.find(name)
	if p == nil {
		return "", false
	}
	return p.display(s.held(p)), true
}

// Row describes one parameter, for SHOW ALL and pg_settings.
type Row struct {
	// Value is in Unit; Display is as SHOW gives it.
	Name, Value, Display, Unit, Description, Context, Type, Source, Default string
}

// All lists the parameters by name.
func (s *Settings) All() []Row {
	var rows []Row
	for _, key := range slices.Sorted(maps.Keys(parameters())) {
		p := parameters()[key]
		if p.hidden {
			continue
		}
		value, source := s.held(p), "default"
		if s.current.held(p) != s.initial.held(p) {
			source = "session"
		} else if s.initial.held(p) != p.initial {
			source = "client"
		}
		rows = append(rows, Row{p.name, value, p.display(value), p.unit, p.description, p.context, p.kind, source, s.initial.held(p)})
	}
	return rows
}

// reportedNames are the parameters whose changes clients are told of.
var reportedNames = []string{
	"application_name", "client_encoding", "datestyle", "default_transaction_read_only", "in_hot_standby", "integer_datetimes",
	"intervalstyle", "is_superuser", "server_encoding", "server_version", "session_authorization", "standard_conforming_strings", "timezone",
}

// Unreported yields the names and values that the client has yet to be told of.
func (s *Settings) Unreported() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		before := s.reported
		if s.reported = s.current; before == s.current {
			return
		}
		for _, name := range reportedNames {
			p := parameters()[name]
			if value := s.current.held(p); (before == nil || before.held(p) != value) && !yield(p.name, value) {
				return
			}
		}
	}
}
