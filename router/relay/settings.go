package relay

import (
	"maps"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/router/relay/link"
	"github.com/yoda-proxy/yoda/router/skim"
)

// A binding keeps its calls of current_setting, so it serves every tenant. The probe reads the values, and the emitter
// folds them into the engine's SQL as constants.

// sessionUserSetting is the name under which session_user asks for its value.
const sessionUserSetting = "session_authorization"

// openSettings are those of Postgres's own that any role may read, and that the probe leaves alone.
var openSettings = []string{"application_name", "role", "search_path", "timezone", "datestyle", "is_superuser", "server_version", "server_version_num"}

// askedSQL has a row for each of the settings $1, in which = comes before the value, if there is one.
const askedSQL = `SELECT pg_catalog.textcat('=', pg_catalog.current_setting(pg_catalog.unnest($1::pg_catalog.text[]), true)), session_user`

// noteSettings lists the settings that the read asks for, or says why only the upstream can tell them.
func (b *binding) noteSettings() (obstacle string) {
	eachExpr(b.tree, func(e plan.Expr) {
		call, is := e.(*plan.Call)
		if !is || call.Proc.Name != "current_setting" && call.Proc.Name != "session_user" {
			return
		}
		name, known := "role", true // session_user comes with any row of askedSQL.
		if len(call.Args) > 0 {
			name, known = settingName(call)
		}
		if slices.ContainsFunc(b.tree.Asked, func(f *catalog.Routine) bool { return plan.SettingOf(f) == name }) {
			return
		} else if !known {
			obstacle = "it asks for a setting that only the upstream can tell"
		} else if !slices.Contains(b.settings, name) {
			b.settings, b.reads = append(b.settings, name), b.reads|skim.SettingNamed([]byte(name))
		}
	})
	return obstacle
}

// settingName returns the name that a call of current_setting gives, if that is fixed and the proxy may ask for it.
func settingName(call *plan.Call) (name string, known bool) {
	fixed := eval.Constant(call)
	plan.Walk(call.Args[0], func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Const:
		case *plan.Cast:
			fixed = fixed && e.Arg.Type().IsString()
		case *plan.Call:
			fixed = fixed && e.Proc.Name == "textcat"
		default:
			fixed = false
		}
		return fixed
	})
	if !fixed {
		return "", false
	}
	value, err := eval.Value(&eval.Frame{Env: pgtypes.Canonical}, call.Args[0])
	lower := strings.ToLower(value.Text())
	custom := strings.Contains(lower, ".") && !isYodaSetting(lower) && !strings.HasPrefix(lower, "yoda_proxy.")
	return value.Text(), err == nil && (custom || slices.Contains(openSettings, lower))
}

// askedSettings reads the answer to askedSQL.
func (g *reading) askedSettings(rows []link.Row) map[string]string {
	values := map[string]string{}
	for i, row := range rows {
		if value, isSet := strings.CutPrefix(row[0], "="); isSet {
			values[g.binding.settings[i]] = g.decode(value)
		}
		values[sessionUserSetting] = g.decode(row[1])
	}
	return values
}

// withAsked has the upstream call the functions whose values the read needs, and returns those beside its settings.
func (g *reading) withAsked(settings map[string]string) (map[string]string, error) {
	var calls []messages
	for _, f := range g.binding.tree.Asked {
		calls = append(calls, g.question("SELECT pg_catalog.textcat('=', "+quoteAll([]string{f.Schema, f.Name}, ".")+"()::pg_catalog.text)"))
	}
	if calls == nil {
		return settings, nil
	}
	reply, err := g.ask(calls...)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for i, f := range g.binding.tree.Asked {
		if value, isSet := strings.CutPrefix(reply.Results[i][0][0], "="); isSet {
			values[plan.SettingOf(f)] = g.decode(value)
		}
	}
	maps.Copy(values, settings)
	return values, nil
}

// askerCheck returns a check for an admitted read's first FETCH, or nil if its rows do not depend on who is asking.
// Postgres would ask only then, whereas the mirror has started. The state must have been read again before the check.
func (g *reading) askerCheck(found *findings) func() error {
	user, names := g.state.user(), g.binding.settings
	asksUser := slices.ContainsFunc(g.binding.tree.Procs, func(proc *pgsig.Proc) bool { return proc.Name == "current_user" })
	if !asksUser && len(names) == 0 {
		return nil
	}
	return func() error {
		reply, err := g.ask(g.question(askedSQL, arrayOf(names)))
		if err == nil && (asksUser && user != g.state.user() || !maps.Equal(found.settings, g.askedSettings(reply.Results[0]))) {
			return pgerr.Unsupported("changing the role or a setting that a cursor reads, between its DECLARE and its first FETCH,").
				WithHint("Change it before DECLARE, or SET yoda.route = oltp.")
		}
		return err
	}
}

// noteAssignments takes in a statement with those values, which is about to run.
func (s *session) noteAssignments(g skim.Gist, values skim.Hash) {
	s.assignments.Note(g.Assigns, values)
	s.batch.mayHaveSet = s.batch.mayHaveSet || g.Assigns != 0 || g.Verb.IsControl()
}

// startAssignments tells connections apart whose options give custom settings other values.
func (s *session) startAssignments() {
	asked, _ := s.conn.Startup.Settings()
	for _, parameter := range asked {
		s.assignments.Note(skim.SettingNamed([]byte(parameter.Name)), skim.Hash(0).With([]byte(parameter.Value)))
	}
}
