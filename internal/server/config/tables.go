package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// Table is one [[tables]] entry: a table to create if it does not exist, and what the mirror keeps of it.
type Table struct {
	Name    string   `toml:"name"`
	DDL     string   `toml:"ddl"`
	Columns []Column `toml:"columns"`
	// Retention is how long a superseded version is kept. Without it, that is forever.
	Retention      Duration `toml:"retention"`
	ExcludeColumns []string `toml:"exclude_columns"`
}

// Column is one [[tables.columns]] entry.
type Column struct {
	Name       string `toml:"name"`
	Type       string `toml:"type"`
	Nullable   *bool  `toml:"nullable"`
	PrimaryKey bool   `toml:"primary_key"`
}

// arrowTypes gives the Postgres type that holds every value of each Arrow type.
var arrowTypes = map[string]string{
	"int8": "int2", "int16": "int2", "int32": "int4", "int64": "int8",
	"uint8": "int2", "uint16": "int4", "uint32": "int8", "uint64": "numeric(20)",
	"float16": "float4", "float32": "float4", "float64": "float8", "float": "float4", "double": "float8",
	"utf8": "text", "large_utf8": "text", "string": "text", "text": "text",
	"boolean": "bool", "bool": "bool", "binary": "bytea", "large_binary": "bytea",
	"date32": "date", "date64": "date", "date": "date", "time32": "time", "time64": "time", "time": "time",
	"timestamp": "timestamp", "timestamptz": "timestamptz", "duration": "interval", "interval": "interval",
	"decimal": "numeric", "decimal128": "numeric", "decimal256": "numeric", "uuid": "uuid", "json": "jsonb",
}

// sqliteTypes translates the type names that only SQLite knows, for a ddl that was written for it.
var sqliteTypes = map[string]string{"datetime": "timestamp", "blob": "bytea", "double": "float8", "tinyint": "int2", "clob": "text"}

// PostgresType returns the column's type in SQL.
func (c Column) PostgresType() (string, error) {
	name, limits, limited := strings.Cut(strings.ToLower(strings.TrimSpace(c.Type)), "(")
	sql, known := arrowTypes[name]
	switch {
	case name == "":
		return "", errors.New("is missing")
	case !known:
		return "", fmt.Errorf("cannot be %q: did you mean %q?", c.Type, nearest(name, sortedKeys(arrowTypes)))
	case !limited:
		return sql, nil
	}
	var precision, scale int
	if _, err := fmt.Sscanf(strings.ReplaceAll(limits, " ", ""), "%d,%d)", &precision, &scale); err != nil || sql != "numeric" {
		return "", fmt.Errorf("cannot be %q: only decimal takes arguments, as in decimal(10,2)", c.Type)
	}
	return fmt.Sprintf("numeric(%d,%d)", precision, scale), nil
}

func checkTables(check *checker, tables []Table) {
	for i, table := range tables {
		entry, before := check.section("").item("tables", i), len(check.problems)
		entry.require("name", table.Name != "", "is missing")
		entry.require("name", !slices.ContainsFunc(tables[:i], func(other Table) bool { return other.Name == table.Name }), "is declared twice")
		entry.valid("retention", table.Retention.check())
		entry.require("retention", table.Retention.Or(1) > 0, "must be more than zero")
		for j, column := range table.Columns {
			excluded := slices.ContainsFunc(table.ExcludeColumns, func(name string) bool { return strings.EqualFold(name, column.Name) })
			entry.require("exclude_columns", !excluded || !column.PrimaryKey, "cannot hold a column of the primary key")
			_, err := column.PostgresType()
			entry.item("columns", j).valid("type", err)
			entry.item("columns", j).require("name", column.Name != "", "is missing")
		}
		if len(check.problems) == before && table.Declares() {
			_, err := table.SQL()
			entry.valid("ddl", err)
		}
	}
}

// Declares reports whether the entry defines its table.
func (t Table) Declares() bool { return t.DDL != "" || len(t.Columns) > 0 }

// SQL returns statements that create the table if it does not exist, with the declared columns' types and
// constraints in place of the ddl's.
func (t Table) SQL() (string, error) {
	statements, counted, err := t.parseDDL()
	if err != nil {
		return "", fmt.Errorf("cannot be read: %w", err)
	}
	created := false
	for _, statement := range statements {
		if index := statement.Node.GetIndexStmt(); index != nil && index.Idxname != "" {
			index.IfNotExists = true
		} else if create := statement.Node.GetCreateStmt(); create != nil && !created && t.isNamed(create.Relation) {
			create.IfNotExists, created = true, true
			err = t.applyColumns(create, counted)
		} else {
			return "", fmt.Errorf("must hold CREATE TABLE %s, and may add named indexes", t.Name)
		}
	}
	if err != nil {
		return "", err
	}
	return parse.Print(statements...)
}

func (t Table) isNamed(relation *pg.RangeVar) bool {
	return strings.EqualFold(t.Name, relation.Relname) || strings.EqualFold(t.Name, relation.Schemaname+"."+relation.Relname)
}

// parseDDL also takes SQLite's AUTOINCREMENT, and returns where it stood, or -1.
func (t Table) parseDDL() (statements []*parse.Statement, autoIncrement int32, err error) {
	ddl, autoIncrement := t.DDL, int32(-1)
	if ddl == "" {
		ddl = `CREATE TABLE "` + strings.NewReplacer(`"`, `""`, ".", `"."`).Replace(t.Name) + `" ()`
	}
	scanned, err := pg.Scan(ddl)
	if err != nil {
		return nil, -1, err
	}
	for _, token := range scanned.Tokens {
		if word := ddl[token.Start:token.End]; strings.EqualFold(word, "autoincrement") {
			ddl, autoIncrement = ddl[:token.Start]+strings.Repeat(" ", len(word))+ddl[token.End:], token.Start
		}
	}
	statements, err = parse.Script(ddl)
	return statements, autoIncrement, err
}

func (t Table) applyColumns(create *pg.CreateStmt, autoIncrement int32) (err error) {
	var counted *pg.ColumnDef
	for _, element := range create.TableElts {
		if def := element.GetColumnDef(); def != nil {
			if sql, foreign := sqliteTypes[parse.Names(def.TypeName.Names)[0]]; foreign {
				if def.TypeName, err = typeName(sql); err != nil {
					return err
				}
			}
			if def.Location < autoIncrement {
				counted = def
			}
		}
	}
	var key []*pg.Node
	for _, column := range t.Columns {
		def := columnDef(create, column.Name)
		if err := column.applyTo(def); err != nil {
			return err
		}
		if column.PrimaryKey {
			key = append(key, pg.MakeStrNode(def.Colname))
		}
	}
	if counted != nil {
		counted.Constraints = append(counted.Constraints, identity())
	}
	if key != nil {
		create.TableElts = append(withoutConstraint(create.TableElts, pg.ConstrType_CONSTR_PRIMARY),
			constraintNode(&pg.Constraint{Contype: pg.ConstrType_CONSTR_PRIMARY, Keys: key}))
	}
	return nil
}

func (c Column) applyTo(def *pg.ColumnDef) error {
	if def.TypeName != nil && strings.Contains(parse.Names(def.TypeName.Names)[0], "serial") {
		def.Constraints = append(def.Constraints, identity()) // The counter outlives the change of type.
	}
	if c.Nullable != nil {
		def.Constraints = withoutConstraint(withoutConstraint(def.Constraints, pg.ConstrType_CONSTR_NOTNULL), pg.ConstrType_CONSTR_NULL)
		if !*c.Nullable {
			def.Constraints = append(def.Constraints, constraintNode(&pg.Constraint{Contype: pg.ConstrType_CONSTR_NOTNULL}))
		}
	}
	sql, err := c.PostgresType()
	if err != nil {
		return err
	}
	if sql == "bool" {
		for _, node := range def.Constraints {
			// SQLite spells a boolean default as 0 or 1.
			if constraint := node.GetConstraint(); constraint.RawExpr.GetAConst().GetIval() != nil {
				constraint.RawExpr = pg.MakeAConstStrNode(fmt.Sprint(constraint.RawExpr.GetAConst().GetIval().Ival != 0), -1)
			}
		}
	}
	def.TypeName, err = typeName(sql)
	return err
}

// columnDef finds a column in the ddl, adding it if only the declaration has it.
func columnDef(create *pg.CreateStmt, name string) *pg.ColumnDef {
	for _, element := range create.TableElts {
		if def := element.GetColumnDef(); def != nil && strings.EqualFold(def.Colname, name) {
			return def
		}
	}
	def := &pg.ColumnDef{Colname: name}
	create.TableElts = append(create.TableElts, &pg.Node{Node: &pg.Node_ColumnDef{ColumnDef: def}})
	return def
}

// withoutConstraint removes constraints of one kind from a table's elements or a column's constraints.
func withoutConstraint(nodes []*pg.Node, kind pg.ConstrType) []*pg.Node {
	return slices.DeleteFunc(nodes, func(node *pg.Node) bool {
		if def := node.GetColumnDef(); def != nil {
			def.Constraints = withoutConstraint(def.Constraints, kind)
		}
		return node.GetConstraint().GetContype() == kind
	})
}

func constraintNode(constraint *pg.Constraint) *pg.Node {
	return &pg.Node{Node: &pg.Node_Constraint{Constraint: constraint}}
}

func identity() *pg.Node {
	return constraintNode(&pg.Constraint{Contype: pg.ConstrType_CONSTR_IDENTITY, GeneratedWhen: "d"})
}

func typeName(sql string) (*pg.TypeName, error) {
	cast, err := parse.Expr("NULL::" + sql)
	return cast.GetTypeCast().GetTypeName(), err
}
