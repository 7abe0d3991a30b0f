package router

import (
	"context"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/copyfmt"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/wire"
)

// This file has the steps around a read that are the same for every Source.

// Meaning is everything outside a statement on which its binding depends.
type Meaning struct {
	// Names decides what names mean. When it changes, even a prepared statement is bound again.
	Names struct {
		Catalog *catalog.Catalog
		Path    string
		AsOf    pgtypes.Value
		// Role is as in bind.Context.
		Role string
		// Cluster and RowSecurityOff are what a role means, where the server has its own.
		Cluster        *catalog.Cluster
		RowSecurityOff bool
	}
	// The rest decides what literals mean. As in Postgres, a prepared statement keeps the meaning that they had.
	zone, database string
	dateOrder      pgtypes.DateOrder
	intervalStyle  pgtypes.IntervalStyle
}

// MeaningOf returns the meaning that statements have under a catalog and settings.
func MeaningOf(cat *catalog.Catalog, values *settings.Values, path []string, database string) Meaning {
	m := Meaning{zone: values.Env.Zone.String(), database: database, dateOrder: values.Env.DateOrder, intervalStyle: values.Env.IntervalStyle}
	m.Names.Catalog, m.Names.Path, m.Names.AsOf = cat, strings.Join(path, "\x00"), values.AsOf
	return m
}

// ParameterTypes looks up the types that a client has declared. Those that it left open are zero.
func ParameterTypes[OID ~uint32](cat *catalog.Catalog, oids []OID) ([]pgtypes.Type, error) {
	types := make([]pgtypes.Type, len(oids))
	for i, oid := range oids {
		if oid == 0 || pgtypes.OID(oid) == pgtypes.UnknownOID {
			continue
		}
		var found bool
		if types[i], found = cat.TypeOf(pgtypes.OID(oid)); !found || cat.Upstream != nil && types[i].Listed() != types[i].OID {
			return nil, pgerr.Unsupported("a parameter of the type with OID %d", oid)
		}
	}
	return types, nil
}

// CheckArgumentCount checks an EXECUTE against its statement's number of parameters. Without any, arguments are ignored.
func CheckArgumentCount(node *pg.ExecuteStmt, parameters int) error {
	if parameters == 0 || len(node.Params) == parameters {
		return nil
	}
	return pgerr.New(codes.Syntax, `wrong number of parameters for prepared statement "%s"`, node.Name).
		WithDetail("Expected %d parameters but got %d.", parameters, len(node.Params))
}

// ExecuteArguments computes the arguments of SQL's EXECUTE.
func ExecuteArguments(frame *eval.Frame, binder bind.Context, node *pg.ExecuteStmt, types []pgtypes.Type) ([]pgtypes.Value, error) {
	if err := CheckArgumentCount(node, len(types)); err != nil {
		return nil, err
	}
	arguments := make([]pgtypes.Value, len(types))
	for i, t := range types {
		expr, _, err := binder.TableExpr(node.Params[i], nil, t, bind.Argument)
		if err != nil {
			return nil, err
		}
		if arguments[i], err = eval.Value(frame, expr); err != nil {
			return nil, err
		}
	}
	return arguments, nil
}

// CopyFormat completes the spec of a COPY TO with a result's columns.
func CopyFormat(spec copyfmt.Spec, columns []wire.Column) (*copyfmt.Format, error) {
	spec.Columns = nil
	for _, column := range columns {
		spec.Columns = append(spec.Columns, pgtypes.Field{Name: column.Name, Type: column.Type})
	}
	format, err := copyfmt.NewFormat(spec)
	if err == nil && format.Binary() {
		err = wire.Formats{pgproto3.BinaryFormat}.Check(columns)
	}
	return format, err
}

// CopyOut sends rows of that many columns as the data of a COPY TO, and counts them.
func CopyOut(conn *wire.Conn, format *copyfmt.Format, columns int, rows pgtypes.Rows, env *pgtypes.Env) (int64, error) {
	out := conn.CopyOut(format.Binary(), columns)
	written, err := format.Write(out, rows, env)
	if err != nil {
		return 0, err
	}
	return written, out.Close()
}

// The reasons for which a statement's context ends.
var (
	ErrCanceled         = pgerr.From(context.Canceled)
	ErrStatementTimeout = pgerr.From(context.DeadlineExceeded)
)

// WhyCanceled replaces an engine's error by the reason for which its context ended, which it does not know.
func WhyCanceled(ctx context.Context, err error) error {
	if pgerr.Is(err, codes.QueryCanceled) && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// NeedsBlock is the error for a statement that is allowed only in a transaction block.
func NeedsBlock(statement string) *pgerr.Error {
	return pgerr.New(codes.NoActiveSQLTransaction, "%s can only be used in transaction blocks", statement)
}

// ErrFailedTransaction answers what a failed transaction may not run.
var ErrFailedTransaction = pgerr.New(codes.InFailedSQLTransaction, "current transaction is aborted, commands ignored until end of transaction block")

// ErrResultChanged answers a prepared statement whose columns are no longer those that the client was told.
var ErrResultChanged = pgerr.New(codes.FeatureNotSupported, "cached plan must not change result type")
