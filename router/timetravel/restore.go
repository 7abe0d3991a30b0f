package timetravel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// batchBytes is about how much data one of a restore's statements carries.
const batchBytes = 4 << 20

var restoreSignatures = []string{"yoda.restore(text,timestamptz)", "yoda.restore(text,timestamptz,jsonb)"}

func isRestore(proc *pgsig.Proc) bool { return slices.Contains(restoreSignatures, proc.Signature) }

var errNotAlone = pgerr.Unsupported("yoda.restore() as part of a larger query").
	WithHint("Call it on its own: SELECT * FROM yoda.restore(...).")

// countsKey is the context key of a finished restore's counts.
type countsKey struct{}

// Prepare does the writes of a statement that calls yoda.restore, and returns the frame in which that call gives
// their counts. They cannot wait for the call itself, which an engine makes in the middle of a read.
func Prepare(frame *eval.Frame, tree *plan.Statement) (*eval.Frame, error) {
	if !slices.ContainsFunc(tree.Procs, isRestore) {
		return frame, nil
	}
	call := soleRestore(tree)
	if call == nil {
		return nil, errNotAlone
	}
	args := make([]pgtypes.Value, len(call.Args))
	for i, arg := range call.Args {
		var err error
		if args[i], err = eval.Value(frame, arg); err != nil {
			return nil, err
		}
	}
	counts, err := restore(frame.Call(nil, call.T), args)
	if err != nil {
		return nil, err
	}
	prepared := *frame
	prepared.Ctx = context.WithValue(frame.Ctx, countsKey{}, counts)
	return &prepared, nil
}

// soleRestore returns a statement's call of yoda.restore, if the statement would make it exactly once.
func soleRestore(tree *plan.Statement) *plan.Call {
	query, isSelect := tree.Query.(*plan.Select)
	if !isSelect || len(tree.Scans) > 0 || query.Where != nil || query.Limit != nil {
		return nil
	}
	scans := query.Expand
	if from, isFunction := query.From.(*plan.FuncScan); isFunction {
		scans = append([]*plan.FuncScan{from}, scans...)
	} else if query.From != nil {
		return nil
	}
	calls := 0
	plan.WalkQuery(query, func(e plan.Expr) bool {
		if call, is := e.(*plan.Call); is && isRestore(call.Proc) {
			calls++
		}
		return true
	})
	if len(scans) != 1 || calls != 1 {
		return nil
	}
	if call, is := scans[0].Funcs[0].Expr.(*plan.Call); is && isRestore(call.Proc) && eval.Evaluable(call) {
		return call
	}
	return nil
}

func restored(call *pgfunc.Call, _ []pgtypes.Value) (pgtypes.Rows, error) {
	counts, prepared := call.Ctx.Value(countsKey{}).([]pgtypes.Value)
	if !prepared {
		return nil, errNotAlone
	}
	return pgtypes.RowsOf(counts), nil
}

// restore returns how many rows it inserted, updated and deleted.
func restore(call *pgfunc.Call, args []pgtypes.Value) ([]pgtypes.Value, error) {
	s, err := open(call, args, Restore)
	if err != nil {
		return nil, err
	}
	if err := s.narrowTo(args[1]); err != nil {
		return nil, err
	}
	var key []pgtypes.Value
	if len(args) > 2 {
		if key, err = s.readKey(args[2]); err != nil {
			return nil, err
		}
	}
	work := map[string]*spool.Spool{"I": {}, "U": {}, "D": {}}
	for _, rows := range work {
		defer rows.Close()
	}
	if err := s.sortChanges(args[1], key, work); err != nil {
		return nil, err
	}
	// Deletes come first, to free unique values. But where rows refer to each other, one must be there before it
	// is referred to, and must not go, perhaps taking others along, while it still is.
	order := []string{"D", "U", "I"}
	if s.refersToItself() {
		slices.Reverse(order)
	}
	counts := map[string]int64{}
	for _, operation := range order {
		if counts[operation], err = s.apply(s.writeSQL(operation), work[operation].Read()); err != nil {
			return nil, err
		}
	}
	return []pgtypes.Value{pgtypes.IntValue(counts["I"]), pgtypes.IntValue(counts["U"]), pgtypes.IntValue(counts["D"])}, nil
}

// sortChanges files the rows that lead from the present back to an instant under their operations.
func (s *subject) sortChanges(instant pgtypes.Value, key []pgtypes.Value, work map[string]*spool.Spool) error {
	present := pgtypes.IntValue(pgtypes.TimestampInfinity)
	if s.policies != nil {
		if err := s.refuseHalfSeen(present, instant, key); err != nil {
			return err
		}
	}
	found, err := s.compare(present, instant, key)
	if err != nil {
		return err
	}
	defer found.rows.Close()
	for {
		c, err := found.next()
		if c == nil {
			return err
		}
		if err := work[c.operation()].Add(c.row()...); err != nil {
			return err
		}
	}
}

// definition is the table as its source defines it now, with the constraints and defaults that the mirror ignores.
func (s *subject) definition() *catalog.Relation {
	return cmp.Or(s.host.Catalog().Relation(s.table.OID), s.table)
}

func (s *subject) refersToItself() bool {
	return slices.ContainsFunc(s.definition().Constraints, func(c *catalog.Constraint) bool {
		return c.Kind == catalog.ForeignKey && c.RefTable == s.table.OID
	})
}

// writeSQL is the statement for one operation. Its parameter is a JSON array of rows, each an array of texts.
func (s *subject) writeSQL(operation string) string {
	const rows = "pg_catalog.jsonb_array_elements($1::pg_catalog.text::pg_catalog.jsonb) AS past (fields)"
	var names, values, match, assignments []string
	for i, column := range s.columns {
		name := postgres.Quote(column.Name)
		value := fmt.Sprintf("(past.fields ->> %d)::%s", i, pgtypes.FormatType(column.Type.Bare(), nil))
		defined := cmp.Or(s.definition().Column(column.Num), column)
		if slices.Contains(s.key, i) {
			match = append(match, "present."+name+" = "+value)
		}
		if defined.Generated != "" || defined.StoredGenerated {
			continue
		}
		names, values = append(names, name), append(values, value)
		// Key columns are set too, since equal keys can be spelled differently, as 1.0 and 1.00 are.
		if defined.Identity != catalog.IdentityAlways && (!slices.Contains(s.key, i) || !column.Type.IsInteger()) {
			assignments = append(assignments, name+" = "+value)
		}
	}
	switch where := strings.Join(match, " AND "); operation {
	case "I":
		return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s", s.name(), strings.Join(names, ", "), strings.Join(values, ", "), rows)
	case "U":
		return fmt.Sprintf("UPDATE %s AS present SET %s FROM %s WHERE %s", s.name(), strings.Join(assignments, ", "), rows, where)
	default:
		return fmt.Sprintf("DELETE FROM %s AS present USING %s WHERE %s", s.name(), rows, where)
	}
}

// apply runs a statement over rows, a batch at a time.
func (s *subject) apply(sql string, rows pgtypes.Rows) (total int64, err error) {
	for {
		batch, err := s.nextBatch(rows)
		if batch == nil || err != nil {
			return total, err
		}
		argument, err := json.Marshal(batch)
		if err != nil {
			return total, err
		}
		count, err := s.host.Exec(s.call.Ctx, sql, string(argument))
		if err != nil {
			return total, err
		} else if s.policies != nil && count < int64(len(batch)) {
			return total, s.errFiltered()
		}
		total += count
	}
}

func (s *subject) nextBatch(rows pgtypes.Rows) (batch [][]*string, err error) {
	const valueOverhead = 8
	for size := 0; size < batchBytes; {
		row, err := rows.Next()
		if row == nil || err != nil {
			return batch, err
		}
		texts := make([]*string, len(row))
		for i, value := range row {
			if size += valueOverhead; !value.IsNull() {
				texts[i] = new(pgtypes.Format(pgtypes.Canonical, s.columns[i].Type, value))
				size += len(*texts[i])
			}
		}
		batch = append(batch, texts)
	}
	return batch, nil
}
