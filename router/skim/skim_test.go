package skim

import (
	"slices"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

var seeds = []string{
	"SELECT 1; select 'a;b', \"c;\" /* ; /* ; */ */ -- ;\n; ;", "(SELECT $1, $x$;$x$, $$ $$, a$b$) UNION TABLE t",
	"SELECT E'\\';', 'a' \n 'b''', E'a'\n'\\';', B'1', X'f', U&'\\0061', N'a'", "SELECT 1.e5, .5e-3, 0x1e+5, 1_000, 007, 1234567890, -5, 2-1",
	"CREATE RULE r AS ON INSERT TO t DO (NOTIFY a; NOTIFY b); COMMIT",
	"CREATE OR REPLACE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; SELECT 2; END; END", "CREATE PROCEDURE p() BEGIN ATOMIC END; ABORT",
	"SELECT * FROM t FOR SYSTEM_TIME AS OF now()", `SELECT "_yoda_seq" FROM YODA_HISTORY.t, "yoda".status`, `SELECT * FROM U&"\0079oda".status`,
	"SET yoda.route = olap", `SET "YODA.Route" = olap`, "SET SCHEMA 'a'; SET ROLE a; RESET SESSION AUTHORIZATION; RESET ALL; DISCARD ALL; SET x = 1",
	"SELECT set_config('search_path', '', false), set_config($1, $2, true)", "SELECT set_config('yo' || 'da.as_of', '', false)",
	"SELECT current_setting(E'yoda.route'), pg_catalog.set_config($$Role$$, 'a', true)", "WITH a AS (DELETE FROM t) SELECT 1",
	"DECLARE c CURSOR FOR VALUES (1); FETCH c; CLOSE c; COPY t TO STDOUT; EXPLAIN (YODA) EXECUTE p; PREPARE TRANSACTION 'a'; LOCK t; CALL p(); DROP TABLE t",
}

// FuzzSkim holds the skimmer to the parser, on every text that the parser takes.
func FuzzSkim(f *testing.F) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		statements, err := parse.Script(sql)
		if err != nil {
			return
		}
		checkValues(t, sql)
		var skimmer Skimmer
		for rest := []byte(sql); len(rest) > 0; {
			var g Gist
			var text []byte
			if g, text, rest = skimmer.Skim(rest); g.Verb == None {
				continue
			}
			if len(statements) == 0 || strings.Trim(string(text), " \t\n\r\f\v") != statements[0].Text && !sameTokens(string(text), statements[0].Text) {
				t.Fatalf("the parser has no statement %q in %q", text, sql)
			}
			checkGist(t, g, statements[0])
			statements = statements[1:]
		}
		if len(statements) > 0 {
			t.Fatalf("the skimmer missed %q in %q", statements[0].Text, sql)
		}
	})
}

// sameTokens allows for the empty statements that the parser counts towards the next one.
func sameTokens(skimmed, parsed string) bool {
	return strings.TrimLeft(tokenKinds(parsed), "; ") == tokenKinds(skimmed)
}

func tokenKinds(sql string) string {
	scanned, _ := pg.Scan(sql)
	var kinds []string
	for _, token := range scanned.GetTokens() {
		if token.Token == pg.Token_ASCII_59 {
			kinds = append(kinds, ";")
		} else if token.Token != pg.Token_SQL_COMMENT && token.Token != pg.Token_C_COMMENT {
			kinds = append(kinds, token.Token.String())
		}
	}
	return strings.Join(kinds, " ")
}

// checkValues compares where values start, and which are integers, with the parser's scanner.
func checkValues(t *testing.T, sql string) {
	scanned, _ := pg.Scan(sql)
	var want, got []int
	integers := map[int]bool{}
	for _, token := range scanned.Tokens {
		switch token.Token {
		case pg.Token_SCONST, pg.Token_USCONST, pg.Token_BCONST, pg.Token_XCONST, pg.Token_ICONST, pg.Token_FCONST, pg.Token_PARAM:
			want, integers[int(token.Start)] = append(want, int(token.Start)), token.Token == pg.Token_ICONST
		}
	}
	for at := 0; at < len(sql); {
		kind, size := nextToken([]byte(sql[at:]), false)
		if kind == tokenValue {
			got = append(got, at)
		}
		at += size
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the values of %q start at %v, not %v", sql, want, got)
	}
	var mask Mask
	mask.Read([]byte(sql))
	for _, integer := range mask.Integers {
		if !integers[integer.Start] {
			t.Fatalf("%q has no integer at %d", sql, integer.Start)
		}
	}
}

func checkGist(t *testing.T, g Gist, statement *parse.Statement) {
	if verbs := verbsOf(statement.Node); !slices.Contains(verbs, g.Verb) {
		t.Fatalf("%q has verb %d, not one of %v", statement.Text, g.Verb, verbs)
	}
	namesYoda, setsState := len(statement.Periods) > 0, statement.Node.GetDiscardStmt().GetTarget() == pg.DiscardMode_DISCARD_ALL
	noteSetting := func(name string, sets bool) {
		name = strings.ToLower(name)
		namesYoda = namesYoda || strings.HasPrefix(name, "yoda.")
		setsState = setsState || sets && name != "yoda.context" && (strings.HasPrefix(name, "yoda.") || slices.Contains([]string{"search_path", "role", "session_authorization"}, name))
	}
	if set := statement.Node.GetVariableSetStmt(); set != nil {
		noteSetting(set.Name, true)
		setsState = setsState || set.Kind == pg.VariableSetKind_VAR_RESET_ALL
	}
	noteSetting(statement.Node.GetVariableShowStmt().GetName(), false)
	parse.Walk(statement.Node, func(node *pg.Node) {
		schema := node.GetRangeVar().GetSchemaname()
		_, isHistory := catalog.SchemaOfHistory(schema)
		namesYoda = namesYoda || isHistory || schema == catalog.YodaSchema || slices.ContainsFunc(parse.Names(node.GetColumnRef().GetFields()), catalog.IsHistoryColumn)
		call := node.GetFuncCall()
		names := parse.Names(call.GetFuncname())
		if len(names) == 0 {
			return
		}
		namesYoda = namesYoda || len(names) > 1 && names[len(names)-2] == catalog.YodaSchema
		sets := names[len(names)-1] == "set_config" && len(call.Args) == 3
		if sets || names[len(names)-1] == "current_setting" && len(call.Args) > 0 {
			name := call.Args[0].GetAConst().GetSval()
			noteSetting(name.GetSval(), sets)
			setsState = setsState || sets && call.Args[0].GetAConst() == nil
		}
	})
	if changesRows(statement.Node) && g.Effect != Writes && g.Effect != CopiesIn {
		t.Fatalf("%q changes rows, but has effect %d", statement.Text, g.Effect)
	}
	if namesYoda && !g.NamesYoda || setsState && !g.SetsState {
		t.Fatalf("%q gave %+v, but names yoda: %t, and sets state: %t", statement.Text, g, namesYoda, setsState)
	}
}

// verbsOf lists the verbs that a statement may have. A WITH can lead to a write, which the parser finds out.
func verbsOf(node *pg.Node) []Verb {
	switch node.Node.(type) {
	case *pg.Node_SelectStmt:
		return []Verb{Read}
	case *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt:
		return []Verb{Write, Read}
	case *pg.Node_TransactionStmt:
		return []Verb{Transaction, Prepare}
	case *pg.Node_VariableSetStmt, *pg.Node_ConstraintsSetStmt:
		return []Verb{Set}
	case *pg.Node_VariableShowStmt:
		return []Verb{Show}
	case *pg.Node_ListenStmt, *pg.Node_UnlistenStmt, *pg.Node_NotifyStmt:
		return []Verb{Listen}
	case *pg.Node_LockStmt:
		return []Verb{Lock}
	case *pg.Node_DeallocateStmt, *pg.Node_DiscardStmt:
		return []Verb{Forget}
	case *pg.Node_FetchStmt, *pg.Node_ClosePortalStmt:
		return []Verb{Cursor}
	case *pg.Node_DeclareCursorStmt:
		return []Verb{Declare}
	case *pg.Node_CopyStmt:
		return []Verb{Copy}
	case *pg.Node_ExplainStmt:
		return []Verb{Explain}
	case *pg.Node_PrepareStmt:
		return []Verb{Prepare}
	case *pg.Node_ExecuteStmt:
		return []Verb{Execute}
	case *pg.Node_DoStmt, *pg.Node_CallStmt:
		return []Verb{Code}
	case *pg.Node_AlterTableStmt, *pg.Node_DropStmt, *pg.Node_RenameStmt:
		return []Verb{Alter}
	}
	return []Verb{Alter, Other}
}

func TestSeedsParse(t *testing.T) {
	for _, seed := range seeds {
		if _, err := parse.Script(seed); err != nil {
			t.Errorf("the fuzzer would skip %q: %v", seed, err)
		}
	}
}

func TestKeysAndValues(t *testing.T) {
	look := func(sql string) (key string, values Hash, g Gist) {
		var skimmer Skimmer
		g, _, _ = skimmer.Skim([]byte(sql))
		return string(skimmer.Key), skimmer.Values, g
	}
	key, values, g := look("SELECT a FROM t WHERE b IN (1, 2) AND c = set_config('app.tenant', 'role', true)")
	if g != (Gist{Verb: Read, Assigns: SettingNamed([]byte("app.tenant"))}) {
		t.Errorf("an application's own setting gave %+v", g)
	}
	if otherKey, otherValues, _ := look("select a /* x */ from T where b in (1,2) and c=SET_CONFIG('app.tenant','role',TRUE)"); otherKey != key || otherValues != values {
		t.Errorf("another spelling has the key %q, not %q, or other values", otherKey, key)
	}
	if otherKey, otherValues, _ := look("SELECT a FROM t WHERE b IN (2, 1, 3) AND c = set_config('app.tenant', 'role', true)"); otherKey != key || otherValues == values {
		t.Errorf("other values have the key %q, not %q, or the same hash", otherKey, key)
	}
	skimmer := Skimmer{Backslashes: true}
	if _, _, rest := skimmer.Skim([]byte(`SELECT '\'; a'; b`)); string(rest) != " b" {
		t.Errorf("without standard_conforming_strings, the rest is %q", rest)
	}
}

func TestAssignmentsTellTenantsApart(t *testing.T) {
	after := func(texts ...string) Hash {
		var skimmer Skimmer
		var assignments Assignments
		for _, sql := range texts {
			g, _, _ := skimmer.Skim([]byte(sql))
			assignments.Note(g.Assigns, skimmer.Values)
		}
		return assignments.Into(0, SettingNamed([]byte("app.tenant")))
	}
	for _, form := range []string{"SET app.tenant = '_'", `SET LOCAL "App.Tenant" TO _`, "SELECT set_config('APP.tenant', '_', true)", "CALL enter('_')"} {
		a, b := strings.Replace(form, " _", " a", 1), strings.Replace(form, " _", " b", 1)
		a, b = strings.Replace(a, "'_'", "'a'", 1), strings.Replace(b, "'_'", "'b'", 1)
		if after(a) == after(b) || after(a) != after(b, a, "SET app.request = 7", "SELECT 1") {
			t.Errorf("%s is not followed", form)
		}
	}
}

func changesRows(root *pg.Node) (changes bool) {
	if root.GetSelectStmt() == nil && root.GetCopyStmt() == nil && root.GetExplainStmt() == nil {
		return root.GetInsertStmt() != nil || root.GetUpdateStmt() != nil || root.GetDeleteStmt() != nil || root.GetMergeStmt() != nil
	}
	parse.Walk(root, func(node *pg.Node) {
		changes = changes || node.GetCopyStmt().GetIsFrom() || node.GetInsertStmt() != nil || node.GetUpdateStmt() != nil || node.GetDeleteStmt() != nil
	})
	return changes
}

func TestEffects(t *testing.T) {
	for effect, statements := range map[Effect][]string{
		NoEffect: {
			"SELECT count(*) FILTER (WHERE a IN (1)), pg_catalog.sum(b) OVER (), coalesce(c, 0)::numeric(5,2) FROM t FOR UPDATE",
			"COPY t TO STDOUT", "COPY (SELECT a FROM t) TO STDOUT", "ROLLBACK TO a", "PREPARE p AS DELETE FROM t", "VACUUM (FULL)",
		},
		Writes: {
			"SELECT pay(1)", `SELECT "Pay" (1)`, "SELECT * FROM shop.sum(1)", "WITH d AS (DELETE FROM t) SELECT", "TRUNCATE t",
			"COPY t FROM '/file'", "EXPLAIN ANALYZE UPDATE t SET a = 1", "CALL p()",
		},
		CopiesIn: {"COPY t (a, b) FROM STDIN", `COPY "T" FROM stdin (FORMAT csv)`},
		Begins:   {"BEGIN", "START TRANSACTION READ ONLY"},
		Commits:  {"COMMIT", "END", "COMMIT AND CHAIN", "PREPARE TRANSACTION 'a'"},
		Aborts:   {"ROLLBACK", "ABORT WORK"},
	} {
		for _, sql := range statements {
			if g, _, _ := new(Skimmer).Skim([]byte(sql)); g.Effect != effect {
				t.Errorf("%s has effect %d, not %d", sql, g.Effect, effect)
			}
		}
	}
}
