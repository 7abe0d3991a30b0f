package ddl

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// likeOptions are the INCLUDING clauses of LIKE, as the parser packs them.
type likeOptions uint32

const (
	likeComments likeOptions = 1 << iota
	_                        // compression
	likeConstraints
	likeDefaults
	likeGenerated
	likeIdentity
	likeIndexes
	_ // statistics
	likeStorage
)

// keep returns value if an option is on, and else the zero value.
func keep[T any](options, option likeOptions, value T) (kept T) {
	if options&option != 0 {
		return value
	}
	return kept
}

// declareLike copies another relation's columns now, and its checks and indexes once the table is complete.
func (r *runner) declareLike(table *catalog.Relation, clause *pg.TableLikeClause, rest *clauses) error {
	found, err := r.find(clause.Relation)
	if err != nil {
		return pgerr.From(err).At(clause.Relation.Location)
	}
	if found.index != nil || found.Kind == catalog.Sequence {
		return pgerr.New(codes.WrongObjectType, `relation "%s" is invalid in LIKE clause`, found.name())
	}
	if object := r.cat.OfRelation(found.Relation); object.Check(r.who.User, catalog.MaySelect|catalog.MayUse) != nil {
		return object.Denied()
	}
	source, options := found.Relation, likeOptions(clause.Options)
	nums := map[int16]int16{0: 0}
	for _, from := range source.Columns {
		column := &catalog.Column{
			Name: from.Name, Type: from.Type, NotNull: from.NotNull, Collation: from.Collation,
			Generated: keep(options, likeGenerated, from.Generated), Comment: keep(options, likeComments, from.Comment),
			Storage: keep(options, likeStorage, from.Storage), ExtraDimensions: catalog.Undeclared(from.Type),
		}
		if err := r.appendColumn(table, column); err != nil {
			return err
		}
		nums[from.Num] = column.Num
		if from.Identity == "" {
			column.Default = keep(options, likeDefaults, from.Default)
		} else if options&likeIdentity != 0 {
			if err := r.copyIdentity(table, column, source, from); err != nil {
				return err
			}
		}
	}
	rest.copies = append(rest.copies, func() error { return r.copyConstraints(table, source.Clone(), options, nums) })
	return nil
}

func (r *runner) copyIdentity(table *catalog.Relation, column *catalog.Column, source *catalog.Relation, from *catalog.Column) error {
	sequence, err := r.newOwnedSequence(table, column, nil)
	if err != nil {
		return err
	}
	*sequence.Sequence = *r.names().OwnedSequence(source, from).Sequence
	sequence.Sequence.OwnerTable, sequence.Sequence.OwnerColumn = table.OID, column.Num
	column.Identity = from.Identity
	r.attachSequence(column, sequence, sequence.Sequence.Start)
	return nil
}

// copyConstraints takes checks and indexes from a copy of the source. nums translates its column numbers.
func (r *runner) copyConstraints(table, source *catalog.Relation, options likeOptions, nums map[int16]int16) error {
	translate := func(old []int16) []int16 {
		translated := slices.Clone(old)
		for i, num := range old {
			translated[i] = nums[num]
		}
		return translated
	}
	for _, check := range keep(options, likeConstraints, source.Constraints) {
		if check.Kind != catalog.Check {
			continue
		}
		if err := checkConstraintName(table, check.Name); err != nil {
			return err
		}
		check.OID, check.Columns, check.NotValid, check.Inherited = r.newOID(), translate(check.Columns), false, false
		check.Comment = keep(options, likeComments, check.Comment)
		table.Constraints = append(table.Constraints, check)
	}
	for _, index := range keep(options, likeIndexes, source.Indexes) {
		constraint := source.ConstraintOf(index)
		index.Name, index.StoredAs, index.Include, index.Clustered, index.ReplicaIdentity = "", "", translate(index.Include), false, false
		index.RowID, index.Parent, index.Comment = false, 0, keep(options, likeComments, index.Comment)
		for i := range index.Keys {
			index.Keys[i].Column = nums[index.Keys[i].Column]
		}
		if constraint != nil {
			constraint.Comment = keep(options, likeComments, constraint.Comment)
		}
		if err := r.addIndex(table, index, constraint); err != nil {
			return err
		}
	}
	return nil
}
