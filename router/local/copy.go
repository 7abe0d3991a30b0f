package local

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/copyfmt"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp/write"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/cursor"
)

// copy runs COPY, and returns how many rows it moved.
func (s *session) copy(frame *eval.Frame, stmt *statement, node *pg.CopyStmt) (int64, error) {
	if node.Filename != "" || node.IsProgram {
		return 0, pgerr.New(codes.InsufficientPrivilege, "COPY to or from a file or program on the server is not allowed").
			WithHint(`Anyone can COPY to stdout or from stdin. psql's \copy command also works for anyone.`)
	}
	if node.IsFrom {
		rows, err := s.copyIn(frame, node)
		return rows, s.hintReadOnly(err)
	}
	return s.copyOut(frame, stmt, node)
}

// copyTarget is the table of a COPY, and the positions of the columns that it moves.
type copyTarget struct {
	table   *catalog.Relation
	columns []int
}

func (s *session) resolveCopyTarget(node *pg.CopyStmt) (target copyTarget, err error) {
	table, err := s.binder().Relation(node.Relation)
	if err != nil {
		return target, withoutPosition(err)
	}
	switch {
	case table.IsMaterialized():
		return target, pgerr.New(codes.WrongObjectType, `cannot copy to or from materialized view "%s"`, table.Name)
	case table.PartitionBy != nil && !node.IsFrom:
		return target, pgerr.New(codes.WrongObjectType, `cannot copy from partitioned table "%s"`, table.Name).WithHint("Try the COPY (SELECT ...) TO variant.")
	case table.Kind == catalog.Table, table.Kind == catalog.Virtual && !node.IsFrom, node.IsFrom && table.IsWrittenByTrigger(catalog.Insert):
	case table.Kind == catalog.Virtual:
		return target, pgerr.New(codes.InsufficientPrivilege, "permission denied for table %s", table.Name)
	case node.IsFrom:
		return target, pgerr.New(codes.WrongObjectType, `cannot copy to %s "%s"`, table.Kind, table.Name)
	case table.Kind == catalog.View:
		return target, pgerr.New(codes.WrongObjectType, `cannot copy from view "%s"`, table.Name).WithHint("Try the COPY (SELECT ...) TO variant.")
	default:
		return target, pgerr.New(codes.WrongObjectType, `cannot copy from %s "%s"`, table.Kind, table.Name)
	}
	columns, err := copiedColumns(table, parse.Names(node.Attlist))
	return copyTarget{table, columns}, err
}

func copiedColumns(table *catalog.Relation, names []string) (positions []int, err error) {
	for i, column := range table.Columns {
		if len(names) == 0 && column.Generated == "" {
			positions = append(positions, i)
		}
	}
	for _, name := range names {
		at := table.ColumnIndex(name)
		switch {
		case at < 0:
			return nil, pgerr.New(codes.UndefinedColumn, `column "%s" of relation "%s" does not exist`, name, table.Name)
		case table.Columns[at].Generated != "":
			return nil, pgerr.New(codes.InvalidColumnReference, `column "%s" is a generated column`, name).
				WithDetail("Generated columns cannot be used in COPY.")
		case slices.Contains(positions, at):
			return nil, pgerr.New(codes.DuplicateColumn, `column "%s" specified more than once`, name)
		}
		positions = append(positions, at)
	}
	return positions, nil
}

func (t copyTarget) describe(spec *copyfmt.Spec) {
	spec.Table = t.table.Name
	for _, at := range t.columns {
		spec.Columns = append(spec.Columns, pgtypes.Field{Name: t.table.Columns[at].Name, Type: t.table.Columns[at].Type})
	}
	for at, column := range t.table.Columns {
		if !slices.Contains(t.columns, at) {
			spec.Others = append(spec.Others, column.Name)
		}
	}
}

// copiedQuery returns the query that COPY TO names or stands for, and describes its table in spec.
func (s *session) copiedQuery(node *pg.CopyStmt, spec *copyfmt.Spec) (*pg.Node, error) {
	if node.Query != nil {
		return node.Query, nil
	}
	columns := node.Attlist
	if _, isHistory := catalog.SchemaOfHistory(node.Relation.Schemaname); !isHistory {
		target, err := s.resolveCopyTarget(node)
		if err != nil {
			return nil, err
		}
		target.describe(spec)
		columns = nil
		for _, column := range spec.Columns {
			columns = append(columns, pg.MakeStrNode(column.Name))
		}
	} else if len(columns) == 0 {
		columns = []*pg.Node{pg.MakeAStarNode()}
	}
	own := proto.CloneOf(node.Relation)
	own.Inh = false
	return parse.SelectColumns(own, columns...), nil
}

func (s *session) copyOut(frame *eval.Frame, stmt *statement, node *pg.CopyStmt) (int64, error) {
	spec := copyfmt.Spec{Options: node.Options, Client: s.conn.Charset()}
	query, err := s.copiedQuery(node, &spec)
	if err != nil {
		return 0, err
	}
	p, err := s.prepare(stmt.inner(query), nil)
	switch {
	case err != nil:
		return 0, err
	case !p.isQuery():
		return 0, pgerr.Unsupported("COPY (SELECT INTO)")
	case len(p.params) > 0:
		return 0, noParameters(stmt)
	case p.binding.columns == nil:
		return 0, pgerr.New(codes.FeatureNotSupported, "COPY query must have a RETURNING clause")
	}
	p.described = true
	format, err := router.CopyFormat(spec, p.binding.columns)
	if err != nil {
		return 0, err
	}
	result, err := s.runQuery(frame, p)
	if err != nil {
		return 0, err
	}
	rows := cursor.New(frame.Ctx, result.rows, cursor.NoScroll)
	defer rows.Close()
	return router.CopyOut(s.conn, format, len(p.binding.columns), rows, frame.Env)
}

// lockCopyTarget takes the write lock first, so that the table cannot change once it is resolved.
func (s *session) lockCopyTarget(frame *eval.Frame, node *pg.CopyStmt) (copyTarget, error) {
	s.useStore(true)
	var known []*catalog.Relation
	if table, err := s.binder().Relation(node.Relation); err == nil {
		known = append(known, table)
	}
	if err := s.store.CheckWritable("COPY FROM", known...); err != nil {
		return copyTarget{}, err
	}
	if err := s.store.Lock(frame.Ctx); err != nil {
		return copyTarget{}, err
	}
	target, err := s.resolveCopyTarget(node)
	if err != nil {
		return target, err
	}
	return target, cmp.Or(write.Takes(target.table, catalog.Insert), s.checkCopyIn(target))
}

func (s *session) copyIn(frame *eval.Frame, node *pg.CopyStmt) (int64, error) {
	target, err := s.lockCopyTarget(frame, node)
	if err != nil {
		return 0, err
	}
	spec := copyfmt.Spec{Options: node.Options, Reading: true, Client: s.conn.Charset()}
	target.describe(&spec)
	format, err := copyfmt.NewFormat(spec)
	if err != nil {
		return 0, err
	}
	frame = s.frame(frame.Ctx, nil)
	rows := &copySource{frame: frame}
	if node.WhereClause != nil {
		if rows.filter, err = s.copyFilter(node.WhereClause, target); err != nil {
			return 0, err
		}
	}
	rows.Reader = format.NewReader(s.conn.CopyIn(format.Binary(), len(spec.Columns)), frame.Env)
	written, err := s.store.CopyIn(frame, target.table, target.columns, rows)
	if err != nil && rows.onRow {
		err = rows.Locate(err)
	}
	s.tx.changed.note(target.table, true)
	s.router.loads.note(target.table, written)
	return written, err
}

// copyFilter compiles a WHERE clause over the rows as they are read.
func (s *session) copyFilter(where *pg.Node, target copyTarget) (eval.Program, error) {
	condition, all, err := s.binder().TableExpr(where, target.table, pgtypes.Bool, bind.CopyFilter)
	if err != nil {
		return nil, err
	}
	copied := make([]*plan.Column, len(target.columns))
	for i, at := range target.columns {
		copied[i] = all[at]
	}
	plan.Walk(condition, func(e plan.Expr) bool {
		if column, is := e.(*plan.Column); is && slices.Contains(all, column) && !slices.Contains(copied, column) {
			err = pgerr.Unsupported("a COPY FROM condition on a column that is not copied")
		}
		return err == nil
	})
	if err != nil {
		return nil, err
	}
	return eval.Compile(condition, copied)
}

// copySource is the rows of a COPY FROM that pass its filter.
type copySource struct {
	copyfmt.Reader
	frame  *eval.Frame
	filter eval.Program
	// onRow is set while an error would be about the latest row.
	onRow bool
}

func (c *copySource) Next() ([]pgtypes.Value, error) {
	for c.frame.Ctx.Err() == nil {
		row, err := c.Reader.Next()
		if c.onRow = row != nil; row == nil || c.filter == nil {
			return row, err
		}
		if passes, err := c.filter(c.frame, row); err != nil {
			return nil, err
		} else if passes.Bool() {
			return row, nil
		}
	}
	return nil, c.frame.Ctx.Err()
}
