package ddl

import (
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func (r *runner) comment(stmt *pg.CommentStmt) error {
	if stmt.Objtype == pg.ObjectType_OBJECT_DOMCONSTRAINT {
		return r.commentOnDomainCheck(stmt)
	}
	name := objectName(stmt.Object)
	switch stmt.Objtype {
	case pg.ObjectType_OBJECT_TABLE, pg.ObjectType_OBJECT_VIEW, pg.ObjectType_OBJECT_MATVIEW, pg.ObjectType_OBJECT_SEQUENCE, pg.ObjectType_OBJECT_INDEX:
		target, err := r.openAs(rangeVar(name), stmt.Objtype)
		if err != nil {
			return err
		}
		if target.index != nil {
			target.index.Comment = stmt.Comment
		} else {
			target.Comment = stmt.Comment
		}
		r.put(target.Relation)
	case pg.ObjectType_OBJECT_COLUMN, pg.ObjectType_OBJECT_TABCONSTRAINT:
		return r.commentOnPart(stmt, name[:len(name)-1], name[len(name)-1])
	case pg.ObjectType_OBJECT_FUNCTION, pg.ObjectType_OBJECT_PROCEDURE, pg.ObjectType_OBJECT_ROUTINE, pg.ObjectType_OBJECT_AGGREGATE:
		f, err := r.openRoutine(stmt.Objtype, stmt.Object.GetObjectWithArgs())
		if err != nil {
			return err
		}
		f.Definition.Comment = stmt.Comment
		r.putRoutine(f)
	case pg.ObjectType_OBJECT_TRIGGER:
		table, trigger, err := r.openTrigger(name)
		if err != nil {
			return err
		}
		trigger.Comment = stmt.Comment
		r.put(table)
	case pg.ObjectType_OBJECT_POLICY:
		return r.commentOnPolicy(name, stmt.Comment)
	case pg.ObjectType_OBJECT_ROLE:
		return r.commentOnRole(name[0], stmt.Comment)
	case pg.ObjectType_OBJECT_SCHEMA:
		schema, err := r.ownSchema(name[0])
		if err != nil {
			return err
		}
		commented := *schema
		commented.Comment = stmt.Comment
		r.edit(func(c *catalog.Catalog) { c.PutSchema(&commented) })
	case pg.ObjectType_OBJECT_TYPE, pg.ObjectType_OBJECT_DOMAIN:
		return r.commentOnType(stmt)
	default:
		// Dumps restate the comments that the database and its extensions came with.
		if stmt.Objtype != pg.ObjectType_OBJECT_DATABASE && (stmt.Objtype != pg.ObjectType_OBJECT_EXTENSION || !r.hasExtension(name[0])) {
			return r.absentObject(stmt.Objtype, name)
		}
		r.notice(codes.SuccessfulCompletion, `comments on %s "%s" are not kept`, noun(stmt.Objtype), name[0])
	}
	return nil
}

func (r *runner) commentOnPart(stmt *pg.CommentStmt, relation []string, name string) error {
	if len(relation) == 0 {
		return pgerr.New(codes.Syntax, "column name must be qualified")
	}
	target, err := r.open(rangeVar(relation))
	if err != nil {
		return err
	}
	if stmt.Objtype == pg.ObjectType_OBJECT_COLUMN {
		column, err := findColumn(target.Relation, name)
		if err != nil {
			return err
		}
		column.Comment = stmt.Comment
	} else {
		constraint := findConstraint(target.Relation, name)
		if constraint == nil {
			return missingTableConstraint(target.Relation, name)
		}
		constraint.Comment = stmt.Comment
	}
	r.put(target.Relation)
	return nil
}
