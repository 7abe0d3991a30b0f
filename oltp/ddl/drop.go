package ddl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/textsearch"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

func (r *runner) drop(stmt *pg.DropStmt) error {
	var targets []depend.Object
	for _, node := range stmt.Objects {
		target, err := r.dropTarget(stmt.RemoveType, node)
		if err == nil {
			targets = append(targets, target)
		} else if err := r.skipIf(stmt.MissingOk, err); err != nil {
			return err
		}
	}
	return r.dropObjects(stmt.Behavior, targets...)
}

// objectName reads the name in a DROP or COMMENT, whose form depends on the kind of object.
func objectName(node *pg.Node) []string {
	switch n := node.GetNode().(type) {
	case *pg.Node_List:
		return parse.Names(n.List.Items)
	case *pg.Node_TypeName:
		return parse.Names(n.TypeName.Names)
	case *pg.Node_ObjectWithArgs:
		return parse.Names(n.ObjectWithArgs.Objname)
	}
	return []string{node.GetString_().GetSval()}
}

func objectOf(c class) depend.Object {
	if c.index != nil {
		return depend.Index(c.OID, c.index.OID)
	}
	return depend.Relation(c.OID)
}

func (r *runner) dropTarget(kind pg.ObjectType, node *pg.Node) (depend.Object, error) {
	name := objectName(node)
	switch kind {
	case pg.ObjectType_OBJECT_TABLE, pg.ObjectType_OBJECT_VIEW, pg.ObjectType_OBJECT_SEQUENCE, pg.ObjectType_OBJECT_INDEX,
		pg.ObjectType_OBJECT_MATVIEW, pg.ObjectType_OBJECT_FOREIGN_TABLE:
		return r.classToDrop(kind, rangeVar(name))
	case pg.ObjectType_OBJECT_FUNCTION, pg.ObjectType_OBJECT_PROCEDURE, pg.ObjectType_OBJECT_ROUTINE, pg.ObjectType_OBJECT_AGGREGATE:
		f, err := r.openRoutine(kind, node.GetObjectWithArgs())
		if err != nil {
			return depend.Object{}, err
		}
		return depend.Routine(f.OID), nil
	case pg.ObjectType_OBJECT_TRIGGER:
		table, trigger, err := r.openTrigger(name)
		if err != nil {
			return depend.Object{}, err
		}
		return depend.Trigger(table.OID, trigger.OID), nil
	case pg.ObjectType_OBJECT_POLICY:
		table, policy, err := r.policyNamed(name)
		if err != nil {
			return depend.Object{}, err
		}
		return depend.Policy(table.OID, policy.OID), nil
	case pg.ObjectType_OBJECT_SCHEMA:
		schema, err := r.ownSchema(name[0])
		if err != nil {
			return depend.Object{}, err
		}
		return depend.Schema(schema.OID), nil
	case pg.ObjectType_OBJECT_EXTENSION:
		if extension, schema := r.cat.Extension(name[0]); schema != nil {
			object := catalog.Securable{Protection: r.cat.Protection(extension.OID), Noun: "extension", Name: extension.Name}
			return depend.Extension(extension.OID), object.CheckOwner(r.who.User)
		}
	case pg.ObjectType_OBJECT_TYPE, pg.ObjectType_OBJECT_DOMAIN:
		def, err := r.findTypeAs(name, kind)
		if err != nil {
			return depend.Object{}, err
		}
		return depend.Named(def), nil
	}
	return depend.Object{}, r.absentObject(kind, name)
}

func (r *runner) classToDrop(kind pg.ObjectType, name *pg.RangeVar) (depend.Object, error) {
	target, err := r.open(name)
	switch {
	case pgerr.Is(err, codes.UndefinedTable):
		code := codes.UndefinedTable
		if kind == pg.ObjectType_OBJECT_INDEX || kind == pg.ObjectType_OBJECT_FOREIGN_TABLE {
			code = codes.UndefinedObject
		}
		return depend.Object{}, pgerr.New(code, `%s "%s" does not exist`, noun(kind), name.Relname)
	case err != nil:
		return depend.Object{}, err
	case target.kind() != kind:
		return depend.Object{}, pgerr.From(target.mustBe(kind)).WithHint("Use DROP %s to remove %s.", keyword(target.kind()), withArticle(target.kind()))
	}
	return objectOf(target), nil
}

// absentObject is the error for an object of a kind that cannot be created here.
func (r *runner) absentObject(kind pg.ObjectType, name []string) error {
	last := name[len(name)-1]
	switch kind {
	case pg.ObjectType_OBJECT_RULE:
		table, err := r.find(rangeVar(name[:len(name)-1]))
		if err != nil {
			return err
		}
		return pgerr.New(codes.UndefinedObject, `%s "%s" for table "%s" does not exist`, noun(kind), last, table.Name)
	case pg.ObjectType_OBJECT_EXTENSION, pg.ObjectType_OBJECT_STATISTIC_EXT, pg.ObjectType_OBJECT_PUBLICATION, pg.ObjectType_OBJECT_EVENT_TRIGGER:
		if table, _ := r.findStatistics(name); !r.hasExtension(last) && (table == nil || kind != pg.ObjectType_OBJECT_STATISTIC_EXT) {
			return pgerr.New(codes.UndefinedObject, `%s "%s" does not exist`, noun(kind), last)
		}
	case pg.ObjectType_OBJECT_FOREIGN_SERVER, pg.ObjectType_OBJECT_FDW, pg.ObjectType_OBJECT_TSCONFIGURATION, pg.ObjectType_OBJECT_TSDICTIONARY:
		// Postgres has none of the first two, and names its own dictionaries after its configurations.
		if _, err := textsearch.ConfigNamed(strings.TrimSuffix(last, "_stem")); err != nil && !r.hasExtension(last) {
			return pgerr.New(codes.UndefinedObject, `%s "%s" does not exist`, noun(kind), last)
		}
	case pg.ObjectType_OBJECT_OPERATOR:
		ofExtension := func(e pgsig.Extension) bool {
			return r.hasExtension(e.Name) && pgsig.ExtensionOperators(e.Name, last) != nil
		}
		if pgsig.Operators(last) == nil && !slices.ContainsFunc(pgsig.Extensions, ofExtension) {
			return pgerr.New(codes.UndefinedFunction, "operator %s does not exist", last)
		}
	}
	return pgerr.Unsupported("changing %s %s", noun(kind), strings.Join(name, "."))
}

// dropObjects removes objects with what belongs to them and, under CASCADE, with all that depends on them.
func (r *runner) dropObjects(behavior pg.DropBehavior, targets ...depend.Object) error {
	if len(targets) == 0 {
		return nil
	}
	graph := depend.Of(r.cat)
	describe := func(object depend.Object) string { return depend.Describe(r.names(), object) }
	for _, target := range targets {
		if owner, owned := graph.Owner(target); owned && !slices.Contains(targets, owner) && !slices.Contains(targets, owner.Whole()) {
			return pgerr.New(codes.DependentObjectsStillExist, "cannot drop %s because %s requires it", describe(target), describe(owner)).
				WithHint("You can drop %s instead.", describe(owner))
		}
	}
	doomed, cascades := graph.Closure(targets)
	if err := r.reportCascades(behavior, targets, cascades); err != nil {
		return err
	}
	for _, object := range doomed {
		if object.Class == depend.RelationClass {
			if err := checkWritable(r.cat.Relation(object.OID)); err != nil {
				return err
			}
		}
	}
	before := r.cat
	r.edit(func(c *catalog.Catalog) { depend.Remove(c, doomed) })
	return r.checkShrunkTypes(before, doomed)
}

// checkShrunkTypes refuses to take an attribute from a composite type that a remaining column has.
func (r *runner) checkShrunkTypes(before *catalog.Catalog, doomed []depend.Object) error {
	for _, object := range doomed {
		if composite := before.Relation(object.OID); object.Class == depend.ColumnClass && composite.Kind == catalog.Composite && r.cat.Relation(object.OID) != nil {
			if err := r.checkUnstored(composite); err != nil {
				return err
			}
		}
	}
	return nil
}

// reportCascades lists the dependents of what is dropped: in a notice under CASCADE, and else in an error.
func (r *runner) reportCascades(behavior pg.DropBehavior, targets []depend.Object, cascades []depend.Edge) error {
	describe := func(object depend.Object) string { return depend.Describe(r.names(), object) }
	cascade := behavior == pg.DropBehavior_DROP_CASCADE
	lines := make([]string, len(cascades))
	for i, edge := range cascades {
		lines[i] = fmt.Sprintf("%s depends on %s", describe(edge.From), describe(edge.On))
		if cascade {
			lines[i] = "drop cascades to " + describe(edge.From)
		}
	}
	detail := strings.Join(lines, "\n")
	switch {
	case len(lines) == 0:
	case !cascade:
		message := "cannot drop desired object(s) because other objects depend on them"
		if len(targets) == 1 {
			message = fmt.Sprintf("cannot drop %s because other objects depend on it", describe(targets[0]))
		}
		return pgerr.New(codes.DependentObjectsStillExist, "%s", message).WithDetail("%s", detail).
			WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
	case len(lines) == 1:
		r.notice(codes.SuccessfulCompletion, "%s", detail)
	default:
		summary := pgerr.Notice(codes.SuccessfulCompletion, "drop cascades to %d other objects", len(lines))
		r.result.Notices = append(r.result.Notices, summary.WithDetail("%s", detail))
	}
	return nil
}
