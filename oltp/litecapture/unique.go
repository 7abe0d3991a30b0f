package litecapture

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

// uniqueKeys describes a table's unique indexes as SQLite has them, which may be more than the catalog can say.
type uniqueKeys struct {
	// conflicts has, for each index, the condition that the held row has the key of NEW.
	conflicts []conflict
	// isOld is the condition that the held row is the one being updated.
	isOld string
	// columns are those whose update can change a key. It is nil if any can.
	columns []string
	// incomparable columns have a collation that only another program has, so they cannot be joined to a stand-in.
	incomparable map[string]bool
}

func (k uniqueKeys) updateOf() string {
	if len(k.columns) == 0 {
		return ""
	}
	return " OF " + strings.Join(k.columns, ", ")
}

// indexSQL has the statements that made indexes, by name.
type indexSQL map[string]string

// readIndexSQL reads those of one table, or of all for NULL.
func readIndexSQL(ctx context.Context, conn *sqlite.Conn, table sqlite.Value) (indexSQL, error) {
	rows, err := conn.Query(ctx, "SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND tbl_name = coalesce(?1, tbl_name) COLLATE NOCASE", table)
	made := indexSQL{}
	for _, row := range rows {
		made[row[0].Text()] = row[1].Text()
	}
	return made, err
}

func uniqueKeysOf(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation, made indexSQL) (keys uniqueKeys, err error) {
	name := sqlite.Text(table.StoredAs)
	indexes, err := conn.Query(ctx, `SELECT name FROM pragma_index_list(?1) WHERE "unique" ORDER BY name`, name)
	if err != nil {
		return keys, err
	}
	for _, index := range indexes {
		conflict, err := conflictOn(ctx, conn, table, index[0], made[index[0].Text()])
		if err != nil {
			return keys, err
		}
		keys.conflicts = append(keys.conflicts, conflict)
		keys.columns = append(keys.columns, conflict.columns...)
	}
	columns, err := conn.Query(ctx, "SELECT name, pk, hidden FROM pragma_table_xinfo(?1)", name)
	if err != nil {
		return keys, err
	}
	var sameKey []string
	generatedKey := false
	keys.incomparable = map[string]bool{}
	for _, column := range columns {
		quoted := sqlite.Quote(column[0].Text())
		comparison, err := conn.Prepare("SELECT " + quoted + " = ?1 FROM " + sqlite.Quote(table.StoredAs))
		comparison.Close()
		if keys.incomparable[quoted] = err != nil; column[1].Int() > 0 {
			keys.columns = append(keys.columns, quoted)
			sameKey = append(sameKey, heldAlias+"."+quoted+" IS OLD."+quoted)
		}
		generatedKey = generatedKey || column[2].Int() != 0 && slices.Contains(keys.columns, quoted)
	}
	keys.isOld = strings.Join(append(sameKey, "1"), " AND ")
	if rowID := rowIDName(table); rowID != "" {
		keys.isOld = heldAlias + "." + rowID + " = OLD." + rowID
		keys.columns = append(keys.columns, "rowid", "_rowid_", "oid")
	}
	if keys.columns = slices.Compact(slices.Sorted(slices.Values(keys.columns))); generatedKey {
		keys.columns = nil
	}
	return keys, nil
}

type conflict struct {
	condition string
	columns   []string
}

// conflictOn builds the search for the row that holds NEW's key in one index. SQL is empty for a constraint's index.
func conflictOn(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation, index sqlite.Value, sql string) (c conflict, err error) {
	parts, err := conn.Query(ctx, "SELECT name, coll FROM pragma_index_xinfo(?1) WHERE key ORDER BY seqno", index)
	if err != nil {
		return c, err
	}
	expressions, where := splitIndex(sql, table.StoredAs)
	// ofNew computes an expression on NEW. Its unqualified columns are otherwise those of the held row.
	ofNew := func(expression string) string {
		row := []string{"NULL"}
		for _, column := range table.Columns {
			if quoted := sqlite.Quote(column.StoredAs); mentions(expression, column.StoredAs) {
				row, c.columns = append(row, "NEW."+quoted+" AS "+quoted), append(c.columns, quoted)
			}
		}
		return fmt.Sprintf("(SELECT %s FROM (SELECT %s))", expression, strings.Join(row, ", "))
	}
	var terms []string
	for i, part := range parts {
		collate := " COLLATE " + sqlite.Quote(part[1].Text())
		switch quoted := sqlite.Quote(part[0].Text()); {
		case !part[0].IsNull():
			terms, c.columns = append(terms, quoted+" = (SELECT NEW."+quoted+")"+collate), append(c.columns, quoted)
		case i < len(expressions):
			terms = append(terms, "("+expressions[i]+")"+collate+" = "+ofNew(expressions[i]))
		default:
			return c, fmt.Errorf("the definition of index %q cannot be read", index.Text())
		}
	}
	if where != "" {
		terms = append(terms, "("+where+")", ofNew(where))
	}
	c.condition = strings.Join(terms, " AND ")
	return c, nil
}

// sqlToken matches one token of SQLite's: space or a comment, something quoted, a word, or any other character.
var sqlToken = regexp.MustCompile(`(?s)\s+|--[^\n]*|/\*.*?(?:\*/|$)|(?:'[^']*')+|(?:"[^"]*")+|(?:` + "`[^`]*`" + `)+|\[[^\]]*\]|[\w$[:^ascii:]]+|.`)

func isSpace(token string) bool {
	return strings.TrimSpace(token) == "" || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*")
}

// names reports whether a token is that identifier.
func names(token, name string) bool {
	switch quote := token[:1]; {
	case len(token) < 2:
	case quote == "[":
		token = token[1 : len(token)-1]
	case quote == `"` || quote == "`":
		token = strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
	}
	return strings.EqualFold(token, name)
}

func mentions(expression, column string) bool {
	return slices.ContainsFunc(sqlToken.FindAllString(expression, -1), func(token string) bool { return names(token, column) })
}

// splitIndex finds the keys and the predicate of a CREATE INDEX, without sort orders, comments and the table's name.
func splitIndex(sql, table string) (keys []string, where string) {
	var piece []string
	depth, closed := 0, false
	for _, token := range sqlToken.FindAllString(sql, -1) {
		switch {
		case isSpace(token):
			piece = append(piece, " ")
		case token == "." && len(piece) > 0 && names(piece[len(piece)-1], table):
			piece = piece[:len(piece)-1]
		case depth == 0 && (token == "(" && !closed || strings.EqualFold(token, "WHERE")):
			piece = nil
			depth += strings.Count(token, "(")
		case depth == 1 && !closed && (token == "," || token == ")"):
			keys, piece, closed = append(keys, strings.TrimSpace(strings.Join(piece, ""))), nil, token == ")"
			depth -= strings.Count(token, ")")
		case depth == 1 && !closed && (strings.EqualFold(token, "ASC") || strings.EqualFold(token, "DESC")):
		default:
			if piece = append(piece, token); token == "(" {
				depth++
			} else if token == ")" {
				depth--
			}
		}
	}
	return keys, strings.TrimSpace(strings.Join(piece, ""))
}
