package settings

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/charset"
	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Route is a value of yoda.route or yoda.last_route.
type Route string

// The routes.
const (
	RouteAuto Route = "auto"
	RouteOLAP Route = "olap"
	RouteOLTP Route = "oltp"
	// RouteCluster is the mirror, with parts of the read computed by Trino.
	RouteCluster Route = "cluster"
)

// IsMirror reports whether the mirror answers on the route, alone or with a cluster.
func (r Route) IsMirror() bool { return r == RouteOLAP || r == RouteCluster }

// Values is one immutable state of all settings. Its fields are those on which the server acts.
type Values struct {
	// Env lacks Objects, Collation and the clocks.
	Env     pgtypes.Env
	Charset *charset.Charset
	// BackslashEscapes is set while standard_conforming_strings is off.
	BackslashEscapes bool
	// Replica is set while session_replication_role is replica.
	Replica bool
	// RowSecurityOff is set while row_security is off.
	RowSecurityOff bool
	// SessionUser and Role are session_authorization and role. Role is empty for none.
	SessionUser, Role string
	ApplicationName   string

	StatementTimeout, LockTimeout, IdleInTransactionTimeout, IdleSessionTimeout time.Duration

	Route     Route
	Eventual  bool
	MaxLag    time.Duration
	Summaries bool
	// AsOf is a timestamptz, or NULL for the present.
	AsOf pgtypes.Value
	// Context is yoda.context, as the text of a jsonb, or empty.
	Context string

	defaultMode Mode
	// path is search_path's list, with $user still in it.
	path       []string
	quietLevel int
	// changed holds the values that differ from their parameter's initial one, by lower-case name.
	changed map[string]string
}

// User returns current_user.
func (v *Values) User() string { return cmp.Or(v.Role, v.SessionUser) }

// SearchPath lists the schemas of search_path, with $user replaced. A user who has the name of one of yoda's own
// schemas does not get that schema, in which nothing can be created.
func (v *Values) SearchPath() []string { return v.SearchPathOf(v.User()) }

// SearchPathOf is SearchPath for another user, as in a function that runs as its owner.
func (v *Values) SearchPathOf(user string) []string {
	_, isHistory := catalog.SchemaOfHistory(user)
	path := make([]string, 0, len(v.path))
	for _, schema := range v.path {
		if schema != "$user" {
			path = append(path, schema)
		} else if !isHistory && user != catalog.YodaSchema {
			path = append(path, user)
		}
	}
	return path
}

// messageLevels are in rising order of importance.
var messageLevels = []string{"debug5", "debug4", "debug3", "debug2", "debug1", "log", "info", "notice", "warning", "error"}

// Shows reports whether client_min_messages lets a notice of that severity through.
func (v *Values) Shows(severity string) bool {
	return severity == "INFO" || slices.Index(messageLevels, strings.ToLower(severity)) >= v.quietLevel
}

// with returns a copy in which one parameter has a normalized value.
func (v *Values) with(p *parameter, value string) (*Values, error) {
	next := *v
	if p.apply != nil {
		var err error
		if value, err = p.apply(&next, value); err != nil {
			return nil, err
		}
	}
	if value == v.held(p) {
		return v, nil
	}
	next.changed = maps.Clone(v.changed)
	next.changed[strings.ToLower(p.name)] = value
	return &next, nil
}

func (v *Values) held(p *parameter) string {
	if value, changed := v.changed[strings.ToLower(p.name)]; changed {
		return value
	}
	return p.initial
}

// ServerVersion is the version of Postgres that clients are told of.
const ServerVersion = "15.0"

// initialValues replace the defaults that Postgres is compiled with.
var initialValues = map[string]string{
	"server_version": ServerVersion, "server_version_num": "150000", "server_encoding": "UTF8", "client_encoding": "UTF8",
	"timezone": "UTC", "log_timezone": "UTC", "timezone_abbreviations": "Default", "default_text_search_config": "pg_catalog.english",
	"lc_collate": "C.UTF-8", "lc_ctype": "C.UTF-8", "lc_messages": "C.UTF-8", "lc_monetary": "C.UTF-8", "lc_numeric": "C.UTF-8", "lc_time": "C.UTF-8",
	"data_directory_mode": "0700", "max_stack_depth": "2048",
}

// extraParameters are those that Postgres 15 does not list: its hidden ones, other versions', and yoda's.
func extraParameters() []*parameter {
	const user, internal = "user", "internal"
	return []*parameter{
		{name: "role", kind: "string", context: user, initial: "none", hidden: true},
		{name: "session_authorization", kind: "string", context: user, hidden: true},
		{name: "is_superuser", kind: "bool", context: internal, initial: "on", hidden: true},
		{name: "seed", kind: "string", context: user, initial: "unavailable", hidden: true},
		{name: "default_with_oids", kind: "bool", context: user, initial: "off", hidden: true},
		{name: "ssl_renegotiation_limit", kind: "integer", context: user, initial: "0", hidden: true},
		{name: "transaction_timeout", kind: "integer", context: user, unit: "ms", initial: "0", max: math.MaxInt32, hidden: true},
		{name: "pg_trgm.similarity_threshold", kind: "real", context: user, initial: "0.3", max: 1, hidden: true},
		{name: "pg_trgm.word_similarity_threshold", kind: "real", context: user, initial: "0.6", max: 1, hidden: true},
		{name: "pg_trgm.strict_word_similarity_threshold", kind: "real", context: user, initial: "0.5", max: 1, hidden: true},
		{name: "yoda.route", kind: "enum", context: user, initial: "auto", choices: []string{"auto", "olap", "oltp", "cluster"},
			description: "Which engine answers reads."},
		{name: lastRoute, kind: "string", context: internal, description: "The engine that ran this connection's last query."},
		{name: "yoda.consistency", kind: "enum", context: user, initial: "strong", choices: []string{"strong", "eventual"},
			description: "Whether reads on the mirror wait for every earlier commit."},
		{name: "yoda.max_lag", kind: "integer", context: user, unit: "ms", initial: "10000", max: math.MaxInt32,
			description: "How far behind the mirror may be for an eventual read."},
		{name: "yoda.summaries", kind: "bool", context: user, initial: "on", description: "Whether reads may be answered from summaries."},
		{name: "yoda.context", kind: "string", context: user, description: "The application's own JSON, recorded with each transaction that writes."},
		{name: "yoda.as_of", kind: "string", context: user, description: "The instant that this connection reads; empty for the present."},
	}
}

type applier = func(v *Values, value string) (string, error)

func appliers() map[string]applier {
	plainLocales := []string{"", "C", "POSIX", "C.UTF-8", "C.utf8"}
	return map[string]applier{
		"timezone": applyTimeZone, "datestyle": applyDateStyle, "intervalstyle": applyIntervalStyle,
		"client_encoding": applyEncoding, "search_path": applySearchPath, "application_name": applyApplicationName,
		"yoda.as_of": applyAsOf, "yoda.context": applyContext, "role": applyRole, "default_text_search_config": applySearchConfig,

		"pg_trgm.similarity_threshold":             store(func(v *Values, s string) { v.Env.Similarity.Whole, _ = strconv.ParseFloat(s, 64) }),
		"pg_trgm.word_similarity_threshold":        store(func(v *Values, s string) { v.Env.Similarity.Word, _ = strconv.ParseFloat(s, 64) }),
		"pg_trgm.strict_word_similarity_threshold": store(func(v *Values, s string) { v.Env.Similarity.StrictWord, _ = strconv.ParseFloat(s, 64) }),

		"extra_float_digits":          store(func(v *Values, s string) { v.Env.ExtraFloatDigits, _ = strconv.Atoi(s) }),
		"bytea_output":                store(func(v *Values, s string) { v.Env.ByteaEscape = s == "escape" }),
		"standard_conforming_strings": store(func(v *Values, s string) { v.BackslashEscapes = s == "off" }),
		"client_min_messages":         store(func(v *Values, s string) { v.quietLevel = slices.Index(messageLevels, s) }),
		"session_authorization":       store(func(v *Values, s string) { v.SessionUser = s }),
		"session_replication_role":    store(func(v *Values, s string) { v.Replica = s == "replica" }),
		"row_security":                store(func(v *Values, s string) { v.RowSecurityOff = s == "off" }),
		"yoda.route":                  store(func(v *Values, s string) { v.Route = Route(s) }),
		"yoda.summaries":              store(func(v *Values, s string) { v.Summaries = s == "on" }),
		"yoda.consistency":            store(func(v *Values, s string) { v.Eventual = s == "eventual" }),

		"default_transaction_isolation":  store(func(v *Values, s string) { v.defaultMode.Isolation = s }),
		"default_transaction_read_only":  store(func(v *Values, s string) { v.defaultMode.ReadOnly = s == "on" }),
		"default_transaction_deferrable": store(func(v *Values, s string) { v.defaultMode.deferrable = s == "on" }),

		"yoda.max_lag":                        store(func(v *Values, s string) { v.MaxLag = milliseconds(s) }),
		"statement_timeout":                   store(func(v *Values, s string) { v.StatementTimeout = milliseconds(s) }),
		"lock_timeout":                        store(func(v *Values, s string) { v.LockTimeout = milliseconds(s) }),
		"idle_in_transaction_session_timeout": store(func(v *Values, s string) { v.IdleInTransactionTimeout = milliseconds(s) }),
		"idle_session_timeout":                store(func(v *Values, s string) { v.IdleSessionTimeout = milliseconds(s) }),

		// Other values of these would change answers in ways that are not implemented.
		"array_nulls":           only("array_nulls", "on"),
		"transform_null_equals": only("transform_null_equals", "off"),
		"quote_all_identifiers": only("quote_all_identifiers", "off"),
		"exit_on_error":         only("exit_on_error", "off"),
		"backslash_quote":       only("backslash_quote", "safe_encoding", "on"),

		"timezone_abbreviations":      only("timezone_abbreviations", "Default"),
		"default_tablespace":          only("default_tablespace", "", "pg_default"),
		"default_table_access_method": only("default_table_access_method", "heap"),
		"default_with_oids":           only("default_with_oids", "off"),
		"transaction_timeout":         only("transaction_timeout", "0"),
		"seed":                        only("seed", "unavailable"),
		"lc_monetary":                 only("lc_monetary", plainLocales...),
		"lc_numeric":                  only("lc_numeric", plainLocales...),
		"lc_time":                     only("lc_time", plainLocales...),
	}
}

func store(assign func(v *Values, value string)) applier {
	return func(v *Values, value string) (string, error) {
		assign(v, value)
		return value, nil
	}
}

func only(name string, honoured ...string) applier {
	return func(_ *Values, value string) (string, error) {
		if !slices.Contains(honoured, value) {
			return "", pgerr.Unsupported(`setting %s to "%s"`, name, value)
		}
		return value, nil
	}
}

func milliseconds(value string) time.Duration {
	n, _ := strconv.Atoi(value)
	return time.Duration(n) * time.Millisecond
}

func invalidValue(name, value string) *pgerr.Error { return (&parameter{name: name}).invalid(value) }

func applyTimeZone(v *Values, value string) (_ string, err error) {
	if v.Env.Zone, err = datetime.ParseTimeZone(value); err != nil {
		return "", err
	}
	return v.Env.Zone.String(), nil
}

func applyDateStyle(v *Values, value string) (_ string, err error) {
	if v.Env.DateStyle, v.Env.DateOrder, err = datetime.ParseDateStyle(value, v.Env.DateStyle, v.Env.DateOrder); err != nil {
		return "", err
	}
	return datetime.ShowDateStyle(v.Env.DateStyle, v.Env.DateOrder), nil
}

func applyIntervalStyle(v *Values, value string) (_ string, err error) {
	v.Env.IntervalStyle, err = datetime.ParseIntervalStyle(value)
	return value, err
}

func applyEncoding(v *Values, value string) (_ string, err error) {
	switch v.Charset, err = charset.Find(value); {
	case err != nil:
		return "", err
	case v.Charset == nil:
		return "", invalidValue("client_encoding", value)
	case value == "UNICODE": // Old JDBC drivers insist on reading this spelling back.
		return value, nil
	}
	return v.Charset.Name, nil
}

func applyRole(v *Values, value string) (string, error) {
	if v.Role = value; value == "none" {
		v.Role = ""
	}
	return value, nil
}

func applyApplicationName(v *Values, value string) (string, error) {
	name := []byte(pgtypes.TruncateName(value))
	for i, c := range name {
		if c < ' ' || c > '~' {
			name[i] = '?'
		}
	}
	v.ApplicationName = string(name)
	return v.ApplicationName, nil
}

// applyAsOf holds the instant in UTC, so that it stays the same when the zone or the date style changes.
func applyAsOf(v *Values, value string) (_ string, err error) {
	if value == "" {
		v.AsOf = pgtypes.Null
		return "", nil
	}
	env := v.Env
	env.TransactionStart = pgtypes.TimestampOf(time.Now())
	if v.AsOf, err = pgtypes.Parse(&env, pgtypes.TimestampTZ, value); err != nil {
		return "", invalidValue("yoda.as_of", value).WithHint("Give a timestamp, or an empty string for the present.")
	}
	return pgtypes.Format(pgtypes.Canonical, pgtypes.TimestampTZ, v.AsOf), nil
}

func applyContext(v *Values, value string) (string, error) {
	if v.Context = ""; value == "" {
		return "", nil
	}
	context, err := pgtypes.Parse(pgtypes.Canonical, pgtypes.JSONB, value)
	if err != nil {
		return "", invalidValue("yoda.context", value).WithHint("Give JSON, or an empty string for none.")
	}
	v.Context = context.Text()
	return value, nil
}

func applySearchConfig(v *Values, value string) (string, error) {
	config, err := pgtypes.FindSearchConfig(value)
	if err != nil {
		return "", invalidValue("default_text_search_config", value)
	}
	v.Env.SearchConfig = config.Name
	return "pg_catalog." + config.Name, nil
}

func applySearchPath(v *Values, value string) (string, error) {
	var valid bool
	if v.path, valid = splitIdentifiers(value); !valid {
		return "", invalidValue("search_path", value).WithDetail("List syntax is invalid.")
	}
	return value, nil
}

// splitIdentifiers reads a comma-separated list of names, which are folded to lower case unless quoted.
func splitIdentifiers(list string) (names []string, valid bool) {
	const space = " \t\n\r\f"
	for rest := strings.Trim(list, space); rest != ""; {
		var name string
		if rest[0] == '"' {
			for strings.HasPrefix(rest, `"`) { // A doubled quote reads as two parts that touch.
				part, after, closed := strings.Cut(rest[1:], `"`)
				if !closed {
					return nil, false
				}
				name, rest = name+`"`+part, after
			}
			name = name[1:]
		} else if end := strings.IndexAny(rest+",", space+","); end > 0 {
			name, rest = lowerASCII(rest[:end]), rest[end:]
		} else {
			return nil, false
		}
		names = append(names, pgtypes.TruncateName(name))
		if rest = strings.TrimLeft(rest, space); rest == "" {
			break
		}
		after, separated := strings.CutPrefix(rest, ",")
		if rest = strings.TrimLeft(after, space); !separated || rest == "" {
			return nil, false
		}
	}
	return names, true
}

func lowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

func unrecognized(name string) error {
	return pgerr.New(codes.UndefinedObject, `unrecognized configuration parameter "%s"`, name)
}
