package ddl

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func (r *runner) truncate(stmt *pg.TruncateStmt) error {
	var tables []pgtypes.OID
	for _, node := range stmt.Relations {
		table, err := r.openWith(node.GetRangeVar(), catalog.MayTruncate)
		if err == nil {
			err = table.mustBe(pg.ObjectType_OBJECT_TABLE)
		}
		if err != nil {
			return err
		}
		tree := r.cat.Tree(table.Relation)
		if only := !node.GetRangeVar().Inh; only && table.PartitionBy != nil {
			return wrongObject("cannot truncate only a partitioned table")
		} else if only {
			tree = tree[:1]
		}
		for _, member := range tree {
			if !slices.Contains(tables, member.OID) {
				tables = append(tables, member.OID)
			}
		}
	}
	for {
		child, parent := r.outsideReference(tables)
		if child == nil {
			break
		}
		if stmt.Behavior != pg.DropBehavior_DROP_CASCADE {
			return pgerr.New(codes.FeatureNotSupported, "cannot truncate a table referenced in a foreign key constraint").
				WithDetail(`Table "%s" references "%s".`, child.Name, parent.Name).
				WithHint(`Truncate table "%s" at the same time, or use TRUNCATE ... CASCADE.`, child.Name)
		}
		r.notice(codes.SuccessfulCompletion, `truncate cascades to table "%s"`, child.Name)
		if err := r.cat.OfRelation(child).Check(r.who.User, catalog.MayTruncate); err != nil {
			return err
		}
		tables = append(tables, child.OID)
	}
	if err := r.fireTruncate(tables, catalog.Before); err != nil {
		return err
	}

	for _, oid := range tables {
		if err := r.tx.Truncate(r.cat.Relation(oid)); err != nil {
			return err
		}
	}
	for _, relation := range r.cat.Relations() {
		if stmt.RestartSeqs && relation.Sequence != nil && slices.Contains(tables, relation.Sequence.OwnerTable) {
			if err := r.cat.OfRelation(relation).CheckOwner(r.who.User); err != nil {
				return err
			}
			r.restartLater(relation, relation.Sequence.Start)
		}
	}
	if err := r.flush(); err != nil {
		return err
	}
	return r.fireTruncate(tables, catalog.After)
}

func (r *runner) fireTruncate(tables []pgtypes.OID, timing catalog.Timing) error {
	for _, oid := range tables {
		if table := r.cat.Relation(oid); table.Triggers != nil {
			if err := r.tx.FireTruncate(r.frame, table, timing); err != nil {
				return err
			}
		}
	}
	return nil
}

// outsideReference finds a table that is not in the list, and has a foreign key to one that is.
func (r *runner) outsideReference(tables []pgtypes.OID) (child, parent *catalog.Relation) {
	relations := r.cat.Relations()
	for _, oid := range tables {
		refers := func(key *catalog.Constraint) bool { return r.cat.IsPartOf(r.cat.Relation(oid), key.RefTable) }
		for _, child := range relations {
			if slices.ContainsFunc(child.Constraints, refers) && !slices.Contains(tables, child.OID) {
				return child, r.cat.Relation(oid)
			}
		}
	}
	return nil, nil
}
