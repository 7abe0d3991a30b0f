package ddl

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
)

// pass is a stage of ALTER TABLE. Postgres runs subcommands by stage, and only within one in the written order.
type pass int

const (
	passDrop pass = iota
	passRetype
	passAddColumn
	passColumnAttribute
	passAddKey
	passAddOther
	passRest
)

func passOf(cmd *pg.AlterTableCmd) pass {
	switch cmd.Subtype {
	case pg.AlterTableType_AT_DropColumn, pg.AlterTableType_AT_DropConstraint, pg.AlterTableType_AT_DropNotNull,
		pg.AlterTableType_AT_DropIdentity, pg.AlterTableType_AT_DropExpression:
		return passDrop
	case pg.AlterTableType_AT_AlterColumnType:
		return passRetype
	case pg.AlterTableType_AT_AddColumn:
		return passAddColumn
	case pg.AlterTableType_AT_SetNotNull:
		return passColumnAttribute
	case pg.AlterTableType_AT_ColumnDefault:
		if cmd.Def == nil {
			return passDrop
		}
		return passAddOther
	case pg.AlterTableType_AT_AddConstraint, pg.AlterTableType_AT_AddIdentity:
		if isKey(cmd.Def.GetConstraint()) {
			return passAddKey
		}
		return passAddOther
	}
	return passRest
}

func (r *runner) alterTable(stmt *pg.AlterTableStmt) error {
	target, err := r.open(stmt.Relation)
	if err != nil {
		return r.skipMissing(stmt.MissingOk, stmt.Relation, err)
	}
	if stmt.Objtype != pg.ObjectType_OBJECT_TABLE || target.Kind == catalog.Composite {
		if err := target.mustBe(stmt.Objtype); err != nil {
			return err
		}
	}
	var passes [passRest + 1][]*pg.AlterTableCmd
	for _, node := range stmt.Cmds {
		cmd := node.GetAlterTableCmd()
		passes[passOf(cmd)] = append(passes[passOf(cmd)], cmd)
	}
	if target.Kind == catalog.Composite {
		return r.alterComposite(target.Relation, slices.Concat(passes[:]...))
	} else if target.kind() != pg.ObjectType_OBJECT_TABLE {
		return r.alterOther(target, slices.Concat(passes[:]...))
	}
	for stage, cmds := range passes {
		if err := r.runPass(target.Relation, pass(stage), cmds, !stmt.Relation.Inh); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) runPass(original *catalog.Relation, stage pass, cmds []*pg.AlterTableCmd, only bool) error {
	if stage == passRetype && len(cmds) > 0 {
		if err := r.flush(); err != nil {
			return err
		}
		if err := r.retypeFamily(r.cat.Relation(original.OID), cmds, only); err != nil {
			return err
		}
		return r.flush()
	}
	for _, cmd := range cmds {
		var err error
		switch table := r.cat.Relation(original.OID).Clone(); cmd.Subtype {
		case pg.AlterTableType_AT_AttachPartition:
			err = r.attachPartition(table, cmd.Def.GetPartitionCmd())
		case pg.AlterTableType_AT_DetachPartition:
			err = r.detachPartition(table, cmd.Def.GetPartitionCmd())
		default:
			err = r.changeFamily(table.OID, descent{only, cmd.Behavior}, func() error { return r.alterOne(table, cmd) })
			if err == nil && !only {
				err = r.repeatBelow(table, cmd)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) alterOne(table *catalog.Relation, cmd *pg.AlterTableCmd) error {
	switch cmd.Subtype {
	case pg.AlterTableType_AT_AddColumn:
		return r.addColumn(table, cmd)
	case pg.AlterTableType_AT_DropColumn:
		return r.dropColumn(table, cmd)
	case pg.AlterTableType_AT_DropConstraint:
		return r.dropConstraint(table, cmd)
	}
	err := r.alterInPlace(table, cmd)
	r.put(table)
	return err
}

// alterInPlace runs a subcommand that changes the given copy of the table.
func (r *runner) alterInPlace(table *catalog.Relation, cmd *pg.AlterTableCmd) (err error) {
	if change := r.columnChange(cmd.Subtype); change != nil {
		column, err := findColumn(table, cmd.Name)
		if err != nil {
			return err
		}
		return change(table, column, cmd)
	}
	if fires, is := triggerSwitches[cmd.Subtype]; is {
		return switchTriggers(table, cmd, fires)
	}
	switch cmd.Subtype {
	case pg.AlterTableType_AT_AddConstraint:
		return r.addConstraint(table, cmd.Def.GetConstraint(), cmd.Def.GetConstraint().Conname)
	case pg.AlterTableType_AT_AlterConstraint:
		return alterConstraint(table, cmd.Def.GetConstraint())
	case pg.AlterTableType_AT_AddInherit, pg.AlterTableType_AT_DropInherit:
		return r.alterInheritance(table, cmd)
	case pg.AlterTableType_AT_ValidateConstraint:
		return r.validateConstraint(table, cmd.Name)
	case pg.AlterTableType_AT_SetRelOptions, pg.AlterTableType_AT_ResetRelOptions:
		return changeOptions(&table.Options, cmd, tableOptions)
	case pg.AlterTableType_AT_SetLogged, pg.AlterTableType_AT_SetUnLogged:
		return r.setLogging(table, cmd.Subtype == pg.AlterTableType_AT_SetLogged)
	case pg.AlterTableType_AT_ClusterOn, pg.AlterTableType_AT_DropCluster:
		return clusterOn(table, cmd.Name)
	case pg.AlterTableType_AT_ChangeOwner:
		return r.alterRelationOwner(class{Relation: table}, cmd.Newowner)
	case pg.AlterTableType_AT_EnableRowSecurity, pg.AlterTableType_AT_DisableRowSecurity, pg.AlterTableType_AT_ForceRowSecurity, pg.AlterTableType_AT_NoForceRowSecurity:
		return r.switchRowSecurity(table, cmd.Subtype)
	case pg.AlterTableType_AT_ReplicaIdentity:
		return setReplicaIdentity(table, cmd.Def.GetReplicaIdentityStmt())
	default:
		return checkInert(table, cmd)
	}
}

// checkInert accepts the subcommands that ask for what is already so, and refuses all others.
func checkInert(table *catalog.Relation, cmd *pg.AlterTableCmd) error {
	switch cmd.Subtype {
	case pg.AlterTableType_AT_DropOids:
		return nil
	case pg.AlterTableType_AT_SetTableSpace:
		return checkPlacement(cmd.Name, "")
	case pg.AlterTableType_AT_SetAccessMethod:
		return checkPlacement("", cmd.Name)
	}
	return pgerr.Unsupported("this form of ALTER TABLE (%s)", strings.TrimPrefix(cmd.Subtype.String(), "AT_"))
}

// tuning are the subcommands that a materialized view takes too.
var tuning = []pg.AlterTableType{
	pg.AlterTableType_AT_SetRelOptions, pg.AlterTableType_AT_ResetRelOptions, pg.AlterTableType_AT_SetStatistics, pg.AlterTableType_AT_SetStorage,
	pg.AlterTableType_AT_ClusterOn, pg.AlterTableType_AT_DropCluster, pg.AlterTableType_AT_SetTableSpace, pg.AlterTableType_AT_ReplicaIdentity,
}

// alterOther runs ALTER TABLE's subcommands on an index, view or sequence.
func (r *runner) alterOther(target class, cmds []*pg.AlterTableCmd) error {
	for _, cmd := range cmds {
		var err error
		isOptions := cmd.Subtype == pg.AlterTableType_AT_SetRelOptions || cmd.Subtype == pg.AlterTableType_AT_ResetRelOptions
		isLogging := cmd.Subtype == pg.AlterTableType_AT_SetLogged || cmd.Subtype == pg.AlterTableType_AT_SetUnLogged
		switch {
		case cmd.Subtype == pg.AlterTableType_AT_ChangeOwner:
			err = r.alterRelationOwner(target, cmd.Newowner)
		case target.index != nil && cmd.Subtype == pg.AlterTableType_AT_SetTableSpace:
			err = checkPlacement(cmd.Name, "")
		case target.index != nil && cmd.Subtype == pg.AlterTableType_AT_AttachPartition:
			err = r.attachIndex(target, cmd.Def.GetPartitionCmd().Name)
		case target.index == nil && target.IsMaterialized() && slices.Contains(tuning, cmd.Subtype):
			err = r.alterInPlace(target.Relation, cmd)
		case target.index != nil && isOptions:
			err = changeOptions(&target.index.Options, cmd, indexOptions)
		case target.Kind == catalog.View && isOptions:
			if err = changeOptions(&target.Options, cmd, viewOptions); err == nil {
				err = r.checkCheckOption(target.Relation)
			}
		case target.Kind == catalog.View && cmd.Subtype == pg.AlterTableType_AT_ColumnDefault:
			err = pgerr.Unsupported("a default for a view's column")
		case target.Kind == catalog.Sequence && isLogging:
			target.Unlogged = cmd.Subtype == pg.AlterTableType_AT_SetUnLogged
		default:
			err = pgerr.New(codes.WrongObjectType, `this ALTER action cannot be performed on relation "%s"`, target.name()).
				WithDetail("This operation is not supported for %s.", plural(target.kind()))
		}
		if err != nil {
			return err
		}
	}
	r.put(target.Relation)
	return nil
}

func changeOptions(options *[]string, cmd *pg.AlterTableCmd, known []string) (err error) {
	if cmd.Subtype == pg.AlterTableType_AT_ResetRelOptions {
		*options = resetOptions(*options, cmd.Def.GetList().Items)
		return nil
	}
	*options, err = setOptions(*options, cmd.Def.GetList().Items, known)
	return err
}

func (r *runner) dropColumn(table *catalog.Relation, cmd *pg.AlterTableCmd) error {
	if slices.Contains(systemColumns, cmd.Name) {
		return pgerr.New(codes.FeatureNotSupported, `cannot drop system column "%s"`, cmd.Name)
	}
	column, err := findColumn(table, cmd.Name)
	if err != nil {
		return r.skipIf(cmd.MissingOk, err)
	}
	return r.dropOwnColumn(table, column, cmd.Behavior)
}

func (r *runner) dropOwnColumn(table *catalog.Relation, column *catalog.Column, behavior pg.DropBehavior) error {
	if r.isInPartitionKey(table, column.Name) {
		return invalidTable(`cannot drop column "%s" because it is part of the partition key of relation "%s"`, column.Name, table.Name)
	}
	return r.dropObjects(behavior, depend.Column(table.OID, column.Num))
}

func (r *runner) dropConstraint(table *catalog.Relation, cmd *pg.AlterTableCmd) error {
	constraint := findConstraint(table, cmd.Name)
	if constraint == nil && !hasKeyPart(table, cmd.Name) {
		return r.skipIf(cmd.MissingOk, missingConstraint(table, cmd.Name))
	}
	if constraint == nil || r.cat.ParentOf(table, constraint) != 0 {
		return invalidTable(`cannot drop inherited constraint "%s" of relation "%s"`, cmd.Name, table.Name)
	}
	return r.dropObjects(cmd.Behavior, depend.Constraint(table.OID, constraint.OID))
}

// namedIndex finds one of a table's indexes, or returns nil for no name.
func namedIndex(table *catalog.Relation, name string) (*catalog.Index, error) {
	for _, index := range table.Indexes {
		if index.Name == name {
			return index, nil
		}
	}
	if name == "" {
		return nil, nil
	}
	return nil, pgerr.New(codes.UndefinedObject, `index "%s" for table "%s" does not exist`, name, table.Name)
}

func clusterOn(table *catalog.Relation, name string) error {
	chosen, err := namedIndex(table, name)
	for _, index := range table.Indexes {
		index.Clustered = index == chosen
	}
	return err
}

func setReplicaIdentity(table *catalog.Relation, stmt *pg.ReplicaIdentityStmt) error {
	chosen, err := namedIndex(table, stmt.Name)
	if chosen != nil && !chosen.Unique {
		return pgerr.New(codes.WrongObjectType, `cannot use non-unique index "%s" as replica identity`, chosen.Name)
	}
	for _, index := range table.Indexes {
		index.ReplicaIdentity = index == chosen
	}
	table.ReplicaIdentity = strings.TrimPrefix(stmt.IdentityType, "d")
	return err
}
