package routine

import (
	"fmt"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

// A cursor is one of the session's, whose name the variable holds.

func (a *activation) checkCursorType(cursor *plpgsql.Variable) error {
	if a.declared[cursor.Slot].OID != pgtypes.RefCursorOID {
		return pgerr.New(codes.DatatypeMismatch, `variable "%s" must be of type cursor or refcursor`, cursor.Name)
	}
	return nil
}

func (a *activation) cursorName(cursor *plpgsql.Variable) (string, error) {
	if err := a.checkCursorType(cursor); err != nil {
		return "", err
	}
	name := a.values[cursor.Slot].v
	if name.IsNull() {
		return "", pgerr.New(codes.NullValueNotAllowed, `cursor variable "%s" is null`, cursor.Name)
	} else if !a.m.host.HasCursor(name.Text()) {
		return "", pgerr.New(codes.InvalidCursorName, `cursor "%s" does not exist`, name.Text())
	}
	return name.Text(), nil
}

// cursorQuery passes a bound cursor its arguments, and returns the query to open.
func (a *activation) cursorQuery(open *plpgsql.Open) (d dynamic, err error) {
	if err := a.checkCursorType(open.Cursor); err != nil {
		return d, err
	}
	if name := a.values[open.Cursor.Slot].v; !name.IsNull() && a.m.host.HasCursor(name.Text()) {
		return d, pgerr.New(codes.DuplicateCursor, `cursor "%s" already in use`, name.Text())
	}
	for i, sql := range open.Arguments {
		if err := a.initialize(open.Cursor.Cursor.Parameters[i], sql); err != nil {
			return d, err
		}
	}
	if open.Query == nil {
		if d, err = a.parseDynamic(&open.Source); err == nil && len(d.statements) != 1 {
			err = errSeveralQueries
		}
		return d, err
	}
	references := referencesIn(open.Query)
	d.statements, d.variables = []*parse.Statement{open.Query.Statement}, a.variables(references)
	d.params = a.arguments(references)
	return d, nil
}

func (a *activation) open(open *plpgsql.Open) error {
	d, err := a.cursorQuery(open)
	if err != nil {
		return err
	}
	query, name := d.statements[0], a.values[open.Cursor.Slot].v
	if query.Node.GetSelectStmt() == nil || query.Node.GetSelectStmt().IntoClause != nil {
		return pgerr.Unsupported("a cursor on anything but a SELECT")
	}
	if name.IsNull() && open.Cursor.Constant {
		return pgerr.New(codes.ErrorInAssignment, `variable "%s" is declared CONSTANT`, open.Cursor.Name)
	}
	for name.IsNull() || a.m.host.HasCursor(name.Text()) {
		a.m.cursors++
		name = pgtypes.TextValue(fmt.Sprintf("<unnamed portal %d>", a.m.cursors))
	}
	declare := query.Inner(&pg.Node{Node: &pg.Node_DeclareCursorStmt{DeclareCursorStmt: &pg.DeclareCursorStmt{
		Portalname: name.Text(), Options: open.Options, Query: query.Node,
	}}})
	declare.Text = "DECLARE " + pgtypes.QuoteIdent(name.Text()) + " CURSOR FOR " + query.Text
	if _, err = a.startOnce(declare, d.variables, d.params); err == nil {
		a.values[open.Cursor.Slot].v = name
	}
	return err
}

func (a *activation) fetch(fetch *plpgsql.Fetch) error {
	name, err := a.cursorName(fetch.Cursor)
	if err != nil {
		return err
	}
	stmt := &pg.FetchStmt{Portalname: name, Direction: fetch.Direction, HowMany: fetch.HowMany, Ismove: fetch.Into == nil}
	if fetch.Count != nil {
		count, err := a.evaluateAs(fetch.Count, pgtypes.Int4)
		if err != nil {
			return err
		} else if count.IsNull() {
			return pgerr.New(codes.NullValueNotAllowed, "relative or absolute cursor position is null")
		}
		stmt.HowMany = count.Int()
	}
	s, row, count, err := a.move(stmt)
	if err != nil {
		return err
	}
	a.rowCount = count
	a.setFound(count > 0)
	return a.assignRow(fetch.Into, s.shape, row)
}

func (a *activation) move(stmt *pg.FetchStmt) (s started, row []pgtypes.Value, count int64, err error) {
	if s, err = a.startOnce(&parse.Statement{Node: &pg.Node{Node: &pg.Node_FetchStmt{FetchStmt: stmt}}, Text: "FETCH"}, a.noVariables(), nil); err == nil {
		row, count, err = a.take(s, 0)
	}
	return s, row, count, err
}

func (a *activation) close(cursor *plpgsql.Variable) error {
	name, err := a.cursorName(cursor)
	if err == nil {
		node := &pg.Node{Node: &pg.Node_ClosePortalStmt{ClosePortalStmt: &pg.ClosePortalStmt{Portalname: name}}}
		_, err = a.startOnce(&parse.Statement{Node: node, Text: "CLOSE"}, a.noVariables(), nil)
	}
	return err
}
