package ddl

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/partition"
	"github.com/yoda-proxy/yoda/internal/sql/pgcatalog"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func invalidPartition(format string, args ...any) *pgerr.Error {
	return pgerr.New(codes.InvalidObjectDefinition, format, args...)
}

var strategies = map[pg.PartitionStrategy]catalog.Strategy{
	pg.PartitionStrategy_PARTITION_STRATEGY_LIST: catalog.ByList, pg.PartitionStrategy_PARTITION_STRATEGY_RANGE: catalog.ByRange,
	pg.PartitionStrategy_PARTITION_STRATEGY_HASH: catalog.ByHash,
}

// partitionBy gives a new table its key.
func (r *runner) partitionBy(table *catalog.Relation, spec *pg.PartitionSpec) error {
	by := &catalog.Partitioning{Strategy: strategies[spec.Strategy]}
	switch {
	case table.Parents != nil && table.Bound == nil:
		return invalidPartition("cannot create partitioned table as inheritance child")
	case by.Strategy == catalog.ByList && len(spec.PartParams) > 1:
		return invalidPartition(`cannot use "list" partition strategy with more than one column`)
	case len(spec.PartParams) > maxIndexColumns:
		return pgerr.New(codes.TooManyColumns, "cannot partition using more than %d columns", maxIndexColumns)
	case table.Options != nil:
		return pgerr.New(codes.InvalidParameterValue, "a partitioned table takes no storage parameters")
	}
	keys := &catalog.Index{Method: pgcatalog.PartitionMethod(by.Strategy)}
	for _, node := range spec.PartParams {
		part := node.GetPartitionElem()
		if slices.Contains(systemColumns, part.Name) {
			return invalidPartition(`cannot use system column "%s" in partition key`, part.Name)
		}
		if err := r.addIndexKey(table, keys, &pg.IndexElem{Name: part.Name, Expr: part.Expr, Collation: part.Collation, Opclass: part.Opclass}); err != nil {
			return err
		}
	}
	for _, key := range keys.Keys {
		bound, err := deparse.BindKey(r.cat, table, key)
		switch {
		case err != nil:
			return err
		case bound.Reads() == nil:
			return invalidPartition("cannot use constant expression as partition key")
		case slices.ContainsFunc(bound.Reads(), func(num int16) bool { return table.Column(num).Generated != "" }):
			return invalidPartition("cannot use generated column in partition key")
		case key.OpClass != "" && key.OpClass != "text_pattern_ops" && key.OpClass != "varchar_pattern_ops":
			return pgerr.Unsupported("operator class %s in a partition key", key.OpClass)
		}
	}
	by.Keys, table.PartitionBy = keys.Keys, by
	r.put(table)
	_, err := partition.Of(r.cat).Scheme(table)
	return err
}

func (r *runner) isInPartitionKey(table *catalog.Relation, column string) bool {
	return table.PartitionBy != nil && slices.ContainsFunc(table.PartitionBy.Keys, func(key catalog.IndexKey) bool {
		bound, err := deparse.BindKey(r.cat, table, key)
		return err == nil && slices.Contains(columnNames(table, bound.Reads()), column)
	})
}

// checkPartitioned refuses the constraints that the partitions could not keep, each by itself.
func checkPartitioned(table *catalog.Relation) error {
	if table.PartitionBy == nil {
		return nil
	}
	for _, index := range table.Indexes {
		lacks := func(key catalog.IndexKey) bool {
			return key.Column == 0 || !slices.Contains(keyColumns(index), key.Column)
		}
		if index.Excludes() {
			return pgerr.New(codes.FeatureNotSupported, "exclusion constraints are not supported on partitioned tables")
		} else if index.Unique && slices.ContainsFunc(table.PartitionBy.Keys, lacks) {
			return pgerr.New(codes.FeatureNotSupported, "unique constraint on partitioned table must include all partitioning columns")
		}
	}
	for _, constraint := range table.Constraints {
		if constraint.Kind == catalog.Check && constraint.NoInherit {
			return invalidTable(`cannot add NO INHERIT constraint to partitioned table "%s"`, table.Name)
		} else if constraint.Kind == catalog.ForeignKey && constraint.NotValid {
			return wrongObject(`cannot add NOT VALID foreign key on partitioned table "%s"`, table.Name)
		}
	}
	return nil
}

// readBound computes the values of a FOR VALUES.
func (r *runner) readBound(parent *catalog.Relation, spec *pg.PartitionBoundSpec) (_ *catalog.Bound, err error) {
	if parent.PartitionBy == nil {
		return nil, invalidPartition(`table "%s" is not partitioned`, parent.Name)
	}
	scheme, err := partition.Of(r.cat).Scheme(parent)
	if err != nil {
		return nil, err
	}
	bound, strategy := &catalog.Bound{Default: spec.IsDefault}, parent.PartitionBy.Strategy
	switch {
	case spec.IsDefault && strategy == catalog.ByHash:
		return nil, invalidTable("a hash-partitioned table may not have a default partition")
	case spec.IsDefault:
	case catalog.Strategy(spec.Strategy) != strategy:
		return nil, invalidTable("invalid bound specification for a %s partition", strings.ToLower(deparse.StrategyNames[strategy])).At(spec.Location)
	case strategy == catalog.ByHash && (spec.Modulus <= 0 || spec.Remainder >= spec.Modulus):
		return nil, invalidTable("the modulus of a hash partition must be greater than zero and than its remainder")
	case strategy == catalog.ByHash:
		bound.Modulus, bound.Remainder = uint64(spec.Modulus), uint64(spec.Remainder)
	case strategy == catalog.ByRange && (len(spec.Lowerdatums) != len(scheme.Types) || len(spec.Upperdatums) != len(scheme.Types)):
		return nil, invalidTable("FROM and TO must specify exactly one value per partitioning column")
	case strategy == catalog.ByRange:
		if bound.From, err = r.rangeEnd(spec.Lowerdatums, scheme.Types); err == nil {
			bound.To, err = r.rangeEnd(spec.Upperdatums, scheme.Types)
		}
	}
	for _, node := range spec.Listdatums {
		text, _, err := r.boundValue(node, scheme.Types[0])
		if err != nil {
			return nil, err
		} else if !slices.Contains(bound.In, text) {
			bound.In = append(bound.In, text)
		}
	}
	return bound, err
}

func (r *runner) rangeEnd(nodes []*pg.Node, types []pgtypes.Type) (values []string, err error) {
	isInfinite := func(text string) bool { return text == catalog.MinValue || text == catalog.MaxValue }
	for i, node := range nodes {
		text, isNull := strings.ToUpper(strings.Join(parse.Names(node.GetColumnRef().GetFields()), ".")), false
		if !isInfinite(text) {
			text, isNull, err = r.boundValue(node, types[i])
		}
		switch {
		case err != nil:
			return nil, err
		case isNull:
			return nil, invalidPartition("cannot specify NULL in range bound")
		case i > 0 && isInfinite(values[i-1]) && text != values[i-1]:
			return nil, mismatch("every bound following %[1]s must also be %[1]s", values[i-1])
		}
		values = append(values, text)
	}
	return values, nil
}

func (r *runner) boundValue(node *pg.Node, t pgtypes.Type) (text string, isNull bool, err error) {
	bound, err := r.bindExpr(node, nil, t, bind.Default)
	if err != nil {
		return "", false, err
	}
	v, err := eval.Value(r.frame, bound.Expr)
	return r.printer().Expr(deparse.TableExpr{Expr: &plan.Const{Value: v, T: t.Bare()}}), v.IsNull(), err
}

// claimBound makes sure that a new partition's bound is free, and that it and the default one have only rows of their own.
func (r *runner) claimBound(parent, table *catalog.Relation) error {
	scheme, err := partition.Of(r.cat).Scheme(parent)
	if err != nil {
		return err
	}
	if rest := scheme.Default; rest != nil {
		r.checkRowsLater(rest, `updated partition constraint for default partition "%s" would be violated by some row`)
	}
	r.checkRowsLater(table, `partition constraint of relation "%s" is violated by some row`)
	return scheme.Add(table)
}

func (r *runner) checkRowsLater(table *catalog.Relation, message string) {
	if !r.hasRows(table) {
		return
	}
	r.checks = append(r.checks, func() error {
		table, schemes := r.cat.Relation(table.OID), partition.Of(r.cat)
		rows, _, err := r.query("TABLE " + qualified(table))
		if err != nil {
			return err
		}
		defer rows.Close()
		for {
			row, err := rows.Next()
			if row == nil || err != nil {
				return err
			}
			if fits, err := schemes.Takes(r.frame, table, row); err != nil {
				return err
			} else if !fits {
				return violation(pgerr.New(codes.CheckViolation, message, table.Name), table, "")
			}
		}
	})
}

func (r *runner) attachPartition(parent *catalog.Relation, cmd *pg.PartitionCmd) error {
	bound, err := r.readBound(parent, cmd.Bound)
	if err != nil {
		return err
	}
	child, err := r.openAs(cmd.Name, pg.ObjectType_OBJECT_TABLE)
	switch {
	case err != nil:
		return err
	case child.Bound != nil:
		return wrongObject(`"%s" is already a partition`, child.Name)
	case child.Parents != nil, child.PartitionBy == nil && r.cat.Children(child.Relation) != nil:
		return wrongObject("cannot attach an inheritance child or parent as partition")
	}
	for _, column := range child.Columns {
		if parent.ColumnIndex(column.Name) < 0 {
			return mismatch(`table "%s" contains column "%s" not found in parent "%s"`, child.Name, column.Name, parent.Name)
		}
	}
	return r.descend(child.OID, descent{}, func() error {
		child.Bound = bound
		err := r.addParent(child.Relation, class{Relation: parent})
		r.put(child.Relation)
		return err
	})
}

func (r *runner) detachPartition(parent *catalog.Relation, cmd *pg.PartitionCmd) error {
	if parent.PartitionBy == nil {
		return invalidPartition(`table "%s" is not partitioned`, parent.Name)
	}
	child, err := r.open(cmd.Name)
	if err != nil {
		return err
	} else if !slices.Contains(child.Parents, parent.OID) || child.index != nil {
		return pgerr.New(codes.UndefinedTable, `relation "%s" is not a partition of relation "%s"`, child.name(), parent.Name)
	}
	var condition string
	if cmd.Concurrent {
		if slices.ContainsFunc(r.cat.Children(parent), func(other *catalog.Relation) bool { return other.Bound.Default }) {
			return pgerr.New(codes.ObjectNotInPrerequisiteState, "cannot detach partitions concurrently when a default partition exists")
		}
		condition, _ = deparse.PartitionCondition(r.cat, child.Relation) // A hash partition gets none.
	}
	r.removeParent(child.Relation, parent.OID)
	var triggers []depend.Object
	for _, trigger := range child.Triggers {
		if trigger.Parent != 0 {
			trigger.Parent, triggers = 0, append(triggers, depend.Trigger(child.OID, trigger.OID))
		}
	}
	r.put(child.Relation)
	for _, table := range r.cat.Relations() {
		for _, key := range table.Constraints {
			if key.Kind == catalog.ForeignKey && r.cat.IsPartOf(parent, key.RefTable) {
				r.validateLater(table, key)
			}
		}
	}
	if err := r.dropObjects(pg.DropBehavior_DROP_RESTRICT, triggers...); err != nil || condition == "" {
		return err
	}
	return r.descend(child.OID, descent{}, func() error {
		table := r.cat.Relation(child.OID).Clone()
		node, err := parse.Expr(condition)
		if err == nil {
			err = r.addCheck(table, &catalog.Constraint{}, node)
		}
		r.put(table)
		return err
	})
}
