package bind

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// need is what one mention of a relation takes of one role. Where privileges are not checked it is nil, and its methods do nothing.
type need struct {
	relation *catalog.Relation
	from     viewpoint
	// source is the item of FROM that it is about, if any.
	source     plan.Source
	privileges catalog.Privileges
	// columns has the Nums for which a privilege is needed. Without any, one on any column will do.
	columns map[catalog.Privileges][]int16
	// merges is set for the target of a MERGE, whose policies for writes make errors and not filters.
	merges bool
}

func (b *binder) checksPrivileges() bool { return b.Authority != nil && b.Role != "" }

// require notes a need of the role with whose rights this place is read.
func (b *binder) require(relation *catalog.Relation, privileges catalog.Privileges) *need {
	if !b.checksPrivileges() {
		return nil
	}
	n := &need{relation: relation, from: b.viewpoint, privileges: privileges, columns: map[catalog.Privileges][]int16{}}
	b.needs = append(b.needs, n)
	return n
}

// watch has each use of an item's columns noted.
func (n *need) watch(it *item) {
	if n == nil {
		return
	}
	if it.source != nil {
		n.source = it.source
	}
	for i, column := range n.relation.Columns {
		it.columns[i].need, it.columns[i].num = n, column.Num
	}
}

func (n *need) add(privilege catalog.Privileges, nums ...int16) {
	if n == nil {
		return
	}
	n.privileges |= privilege
	for _, num := range nums {
		n.columns[privilege] = appendNew(n.columns[privilege], num)
	}
}

// useSystemColumn notes that one takes the privilege on the whole table. It does nothing for any other name.
func (it *item) useSystemColumn(name string) {
	const anySystemColumn = -1
	if it.relation != nil && it.relation.Kind == catalog.Table && len(it.columns) > 0 && (name == "tableoid" || name == "ctid" || name == "xmax") {
		it.columns[0].need.add(catalog.MaySelect, anySystemColumn)
	}
}

func (n *need) has(anyOf catalog.Privileges) bool { return n.privileges&anyOf != 0 }

func (n *need) writes() bool { return n != nil && n.has(^catalog.MaySelect) }

// filteredBy lists the commands whose policies decide which rows are found.
func (n *need) filteredBy() (commands []catalog.Command) {
	switch {
	case n == nil || n.merges:
		return []catalog.Command{catalog.ForSelect}
	case n.has(catalog.MayUpdate):
		commands = append(commands, catalog.ForUpdate)
	case n.has(catalog.MayDelete):
		commands = append(commands, catalog.ForDelete)
	}
	if n.has(catalog.MaySelect) {
		commands = append(commands, catalog.ForSelect)
	}
	return commands
}

// needLock notes that the rows of an item of FROM are locked.
func (b *binder) needLock(source plan.Source) {
	for _, n := range b.needs {
		if n.source == source {
			n.add(catalog.MayUpdate)
		}
	}
}

// checkUsage fails if the role may not look into a schema that the client has named. Stored definitions, which have no
// search path, are past that check.
func (c Context) checkUsage(schema string, location int32) {
	if c.Authority != nil && schema != "" && c.SearchPath != nil && !c.Catalog.MayUseSchema(c.Authority.User, schema) {
		failAt(location, codes.InsufficientPrivilege, "permission denied for schema %s", schema)
	}
}

// lackingPrivilege returns the error for the first need that is not met, or nil.
func (b *binder) lackingPrivilege() error {
	if !b.checksPrivileges() {
		return nil
	}
	for _, n := range b.needs {
		if err := b.checkNeed(n); err != nil {
			return err
		}
	}
	procs := slices.Clone(b.out.Procs)
	for _, f := range slices.Concat(b.out.Functions, b.out.Asked) {
		procs = append(procs, f.Proc)
	}
	for _, proc := range procs {
		if !proc.UserDefined {
			continue
		}
		if err := b.Catalog.OfRoutine(proc).Check(b.Authority.User, catalog.MayExecute); err != nil {
			return err
		}
	}
	return nil
}

func (b *binder) checkNeed(n *need) error {
	role, object := b.roleAt(n.from), b.Catalog.OfRelation(n.relation)
	if b.Catalog.Relation(n.relation.OID) == nil { // A dropped table's grants have gone with it.
		object.Owner = cmp.Or(n.relation.Owner, catalog.OwnerRole)
		return object.CheckOwner(role)
	}
	for privilege := range n.privileges.Each() {
		if err := object.CheckColumns(role, privilege, n.columns[privilege]); err != nil {
			return err
		}
	}
	return nil
}
