package relay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// obstacle says why the mirror could answer the read differently from the upstream, whatever the settings are now.
func (g *reading) obstacle() string {
	b := g.binding
	for _, scan := range b.tree.Scans {
		if scan.Period == nil && !g.state.values.Eventual && g.polled(scan.Relation) != nil {
			return fmt.Sprintf(`table "%s" is polled, so the mirror serves it only under yoda.consistency = eventual`, scan.Relation.Name)
		} else if scan.Period != nil && g.isCopied(scan.Relation) {
			return fmt.Sprintf(`"%s" has no history, since Postgres cannot publish its changes`, scan.Relation.Name)
		}
	}
	return cmp.Or(b.obstacle, g.policyObstacle(), g.call.overloadObstacle(b), g.literalObstacle(g.call, b))
}

// preference says why the upstream should answer a read unless the client insists on the mirror.
func (r *read) preference(b *binding) string {
	tree := b.tree
	if query, is := tree.Query.(*plan.Select); is && r.updatable && query.Group == nil && query.Windows == nil {
		return "its cursor could be named in WHERE CURRENT OF"
	} else if slices.ContainsFunc(tree.Procs, func(proc *pgsig.Proc) bool { return proc.Name == "random" }) {
		return "it calls random(), which setseed() may have seeded"
	}
	return ""
}

// knownHere are the functions of the connection's state whose answers the proxy has.
var knownHere = []string{"current_user", "session_user", "current_setting", "current_database", "current_schema"}

func (b *binding) upstreamFunction() (obstacle string) {
	for _, proc := range b.tree.Procs {
		if !slices.Contains(knownHere, proc.Name) && (isServerFunction(proc.Name) || pgfunc.NeedsSession(proc) && proc.Schema != catalog.YodaSchema) {
			return "it calls " + proc.Name + "()"
		}
	}
	eachExpr(b.tree, func(e plan.Expr) {
		t := e.Type()
		if elem, isArray := t.Elem(); isArray {
			t = elem
		}
		if t.IsObjectID() && t.OID != pgtypes.OidOID {
			obstacle = "it needs the names of the upstream's objects"
		}
	})
	return obstacle
}

// partialRead finds ONLY before a table that has partitions, whose rows the mirror holds as one.
func (b *binding) partialRead() string {
	for _, access := range b.tree.Accesses {
		if table := b.view.survey.Relations[access.Relation.OID]; access.Only && table != nil && len(table.Children) > 0 {
			return fmt.Sprintf(`it reads table "%s" without its partitions`, table.Name)
		}
	}
	return ""
}

// literalObstacle finds a prepared statement whose literals the upstream may have read otherwise than we do now.
func (s *session) literalObstacle(x *call, b *binding) (obstacle string) {
	st := x.origin()
	if st == nil || st.standIn != "" || s.state.restricted() {
		return ""
	}
	differs := func(name string) bool {
		return st.reported == nil || (*st.reported)[name] != (*s.link.Reported())[name]
	}
	changed := differs("TimeZone") || differs("DateStyle") || differs("IntervalStyle")
	times := []pgtypes.OID{pgtypes.DateOID, pgtypes.TimestampOID, pgtypes.TimestampTZOID, pgtypes.TimeTZOID, pgtypes.IntervalOID}
	eachExpr(b.tree, func(e plan.Expr) {
		if _, constant := e.(*plan.Const); constant && changed && slices.Contains(times, e.Type().Scalar().OID) {
			obstacle = "it was prepared under another time zone or date style"
		}
	})
	if b.tree.ReadsClock && x.isPrepared() {
		return "it holds a literal, such as 'now', that was read when it was prepared"
	}
	return obstacle
}

// plainLocale reports whether to_char and its kin write a locale's dates and numbers as they do without one.
func plainLocale(name string) bool {
	return name == "C" || name == "POSIX" || strings.HasPrefix(name, "C.")
}

// settingObstacle says which of the connection's settings the mirror could not apply to a read, or returns "".
func (s *session) settingObstacle(r *read, b *binding) (obstacle string) {
	if s.state.doubt != "" && !b.aboutProxy {
		return s.state.doubt
	}
	escapes := func(f *catalog.Routine) bool { return !f.Resolved && s.state.values.CheckLiterals(f.Body) != nil }
	if s.state.values.CheckLiterals(r.text) != nil || slices.ContainsFunc(b.tree.Functions, escapes) {
		return "standard_conforming_strings is off"
	}
	env := s.state.values.Env
	canonical := env.Zone.String() == "UTC" || env.Zone.String() == "Etc/UTC"
	canonical = canonical && env.DateStyle == pgtypes.DateISO && env.IntervalStyle == pgtypes.IntervalPostgres && env.ExtraFloatDigits > 0 && !env.ByteaEscape
	eachExpr(b.tree, func(e plan.Expr) {
		if call, is := e.(*plan.Call); is && s.readsLocale(call) {
			obstacle = "it formats by the upstream's locale"
		}
		if t := e.Type(); t.IsOpaque() && !canonical && !pgtypes.Of(t.Def.OID).IsString() && !slices.Contains(settingFreeTypes, strings.TrimPrefix(t.Def.Name, "_")) {
			obstacle = "the mirror has values of type " + t.Def.Name + " only as they are written in UTC and the default styles"
		}
	})
	return obstacle
}

// settingFreeTypes are carried as text that is the same under all settings.
var settingFreeTypes = []string{
	"macaddr", "macaddr8", "bit", "varbit", "xml", "tsvector", "tsquery", "pg_lsn", "citext", "hstore", "ltree",
	"int4multirange", "int8multirange", "nummultirange",
}

// readsLocale reports whether a call's format may have a pattern whose meaning the upstream's locale changes.
func (s *session) readsLocale(call *plan.Call) bool {
	name := call.Proc.Name
	if len(call.Args) != 2 || name != "to_char" && name != "to_number" && name != "to_date" && name != "to_timestamp" {
		return false
	}
	has := func(patterns ...string) bool {
		format, constant := call.Args[1].(*plan.Const)
		return !constant || slices.ContainsFunc(patterns, func(p string) bool { return strings.Contains(strings.ToUpper(format.Value.Text()), p) })
	}
	row, first := s.state.row, call.Args[0].Type()
	if name != "to_number" && !first.IsInteger() && !first.IsFloat() && first.OID != pgtypes.NumericOID {
		return !plainLocale(row[stateTimeLocale]) && has("TM")
	}
	american := strings.HasPrefix(row[stateNumberLocale], "en_US")
	return !plainLocale(row[stateMoneyLocale]) && has("L", "S") || !plainLocale(row[stateNumberLocale]) && !american && has("D", "G")
}
