package ddl

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

func (r *runner) createDomain(stmt *pg.CreateDomainStmt) error {
	def, err := r.newType(parse.Names(stmt.Domainname))
	if err != nil {
		return err
	}
	base, err := r.binder().Type(stmt.TypeName)
	if err != nil {
		return err
	}
	if isPseudoType(base) {
		return pgerr.New(codes.DatatypeMismatch, `"%s" is not a valid base type for a domain`, base)
	}
	def.Over = &pgtypes.Domain{Base: base, Default: base.DefaultValue()}
	def.Over.Collation, err = collationOf(stmt.CollClause.GetCollname(), base)
	if err = cmp.Or(err, r.checkColumnType(def.Name, base)); err != nil {
		return err
	}
	seen := map[pg.ConstrType]bool{}
	for _, node := range stmt.Constraints {
		clause := node.GetConstraint()
		switch kind := clause.Contype; {
		case kind == pg.ConstrType_CONSTR_DEFAULT && seen[kind]:
			err = pgerr.New(codes.Syntax, "multiple default expressions")
		case kind == pg.ConstrType_CONSTR_DEFAULT:
			err = r.setDomainDefault(def, clause.RawExpr)
		case kind == pg.ConstrType_CONSTR_NULL || kind == pg.ConstrType_CONSTR_NOTNULL:
			def.Over.NotNull = kind == pg.ConstrType_CONSTR_NOTNULL
		default:
			err = r.addDomainCheck(def, clause)
		}
		if seen[clause.Contype] = true; seen[pg.ConstrType_CONSTR_NULL] && seen[pg.ConstrType_CONSTR_NOTNULL] {
			err = pgerr.New(codes.Syntax, "conflicting NULL/NOT NULL constraints")
		}
		if err != nil {
			return err
		}
	}
	r.edit(func(c *catalog.Catalog) { c.PutType(def) })
	return nil
}

func (r *runner) setDomainDefault(def *pgtypes.Def, node *pg.Node) error {
	column := &catalog.Column{Name: def.Name, Type: def.Over.Base}
	err := r.setDefault(column, node)
	def.Over.Default = column.Default
	return err
}

func domainCheckNamed(def *pgtypes.Def, name string) int {
	return slices.IndexFunc(def.Over.Checks, func(check pgtypes.DomainCheck) bool { return check.Name == name })
}

func checkDomainCheckName(def *pgtypes.Def, name string) error {
	if domainCheckNamed(def, name) >= 0 {
		return pgerr.New(codes.DuplicateObject, `constraint "%s" for domain "%s" already exists`, name, def.Name)
	}
	return nil
}

func (r *runner) addDomainCheck(def *pgtypes.Def, clause *pg.Constraint) error {
	switch clause.Contype {
	case pg.ConstrType_CONSTR_CHECK:
	case pg.ConstrType_CONSTR_UNIQUE, pg.ConstrType_CONSTR_PRIMARY, pg.ConstrType_CONSTR_FOREIGN:
		return pgerr.New(codes.Syntax, "key constraints not possible for domains")
	default:
		return pgerr.Unsupported("this constraint of a domain")
	}
	if clause.IsNoInherit {
		return pgerr.New(codes.InvalidObjectDefinition, "check constraints for domains cannot be marked NO INHERIT")
	}
	if err := checkDomainCheckName(def, clause.Conname); err != nil {
		return err
	}
	bound, err := r.bindForCatalog(clause.RawExpr, catalog.ValueTable(def), pgtypes.Bool, bind.Check)
	if err != nil {
		return err
	}
	name := cmp.Or(clause.Conname, deparse.ImplicitName(def.Name, nil, "check", func(name string) bool {
		return domainCheckNamed(def, name) >= 0 || r.constraintExists(&catalog.Relation{Schema: def.Schema}, name)
	}))
	def.Over.Checks = append(def.Over.Checks, pgtypes.DomainCheck{OID: r.newOID(), Name: name, Test: r.printer().DomainTest(bound), NotValid: clause.SkipValidation})
	return nil
}

// changeDomain lets change work on a copy of a domain, and puts that in its place.
func (r *runner) changeDomain(parts []string, change func(def *pgtypes.Def) error) error {
	old, err := r.findTypeAs(parts, pg.ObjectType_OBJECT_DOMAIN)
	if err != nil {
		return err
	}
	def := *old
	def.Over = new(*old.Over)
	def.Over.Checks = slices.Clone(def.Over.Checks)
	if err := change(&def); err != nil {
		return err
	}
	r.replaceType(old, &def)
	return nil
}

// changeDomainCheck is changeDomain for one of its checks.
func (r *runner) changeDomainCheck(parts []string, name string, change func(def *pgtypes.Def, at int) error) error {
	return r.changeDomain(parts, func(def *pgtypes.Def) error {
		at := domainCheckNamed(def, name)
		if at < 0 {
			return pgerr.New(codes.UndefinedObject, `constraint "%s" of domain "%s" does not exist`, name, def.Name)
		}
		return change(def, at)
	})
}

// The values of AlterDomainStmt.Subtype.
const (
	domainDefault     = "T"
	domainDropNotNull = "N"
	domainSetNotNull  = "O"
	domainAddCheck    = "C"
	domainDropCheck   = "X"
	domainValidate    = "V"
)

func (r *runner) alterDomain(stmt *pg.AlterDomainStmt) error {
	name := parse.Names(stmt.TypeName)
	if _, err := r.findTypeAs(name, pg.ObjectType_OBJECT_DOMAIN); err != nil {
		return err
	}
	switch stmt.Subtype {
	case domainDefault:
		return r.changeDomain(name, func(def *pgtypes.Def) error { return r.setDomainDefault(def, stmt.Def) })
	case domainDropNotNull, domainSetNotNull:
		return r.changeDomain(name, func(def *pgtypes.Def) error {
			was := def.Over.NotNull
			if def.Over.NotNull = stmt.Subtype == domainSetNotNull; was || !def.Over.NotNull {
				return nil
			}
			return r.validateDomain(def, "num_nulls(VALUE) = 0", codes.NotNullViolation, "null values")
		})
	case domainAddCheck:
		return r.changeDomain(name, func(def *pgtypes.Def) error {
			if err := r.addDomainCheck(def, stmt.Def.GetConstraint()); err != nil || stmt.Def.GetConstraint().SkipValidation {
				return err
			}
			return r.validateDomainCheck(def, len(def.Over.Checks)-1)
		})
	case domainValidate:
		return r.changeDomainCheck(name, stmt.Name, r.validateDomainCheck)
	case domainDropCheck:
		return r.skipIf(stmt.MissingOk, r.changeDomainCheck(name, stmt.Name, func(def *pgtypes.Def, at int) error {
			def.Over.Checks = slices.Delete(def.Over.Checks, at, at+1)
			return nil
		}))
	}
	return pgerr.Unsupported("this form of ALTER DOMAIN")
}

func (r *runner) validateDomainCheck(def *pgtypes.Def, at int) error {
	def.Over.Checks[at].NotValid = false
	return r.validateDomain(def, def.Over.Checks[at].Test, codes.CheckViolation, "values that violate the new constraint")
}

// validateDomain tests each stored value of a domain against a condition on VALUE.
func (r *runner) validateDomain(def *pgtypes.Def, test string, code codes.Code, offenders string) error {
	isIt := func(t pgtypes.Type) bool { return t.Listed() == def.OID }
	for table, column := range r.storedColumnsOf(def.OID) {
		over := column.Type
		for over.IsDomain() && !isIt(over) {
			over = over.Domain.Over.Base
		}
		if !isIt(over) {
			return typeInUse(def.Name, table, column)
		}
		row, err := r.firstRow(fmt.Sprintf("SELECT 1 FROM (SELECT %s AS value FROM %s) AS stored WHERE NOT (%s)", pgtypes.QuoteIdent(column.Name), qualified(table), test))
		if err != nil {
			return err
		}
		if row != nil {
			failed := pgerr.New(code, `column "%s" of table "%s" contains %s`, column.Name, table.Name, offenders)
			failed.Schema, failed.Table, failed.Column = table.Schema, table.Name, column.Name
			return failed
		}
	}
	return nil
}

func (r *runner) renameDomainCheck(stmt *pg.RenameStmt) error {
	return r.changeDomainCheck(objectName(stmt.Object), stmt.Subname, func(def *pgtypes.Def, at int) error {
		err := checkDomainCheckName(def, stmt.Newname)
		def.Over.Checks[at].Name = stmt.Newname
		return err
	})
}

func (r *runner) commentOnDomainCheck(stmt *pg.CommentStmt) error {
	parts := stmt.Object.GetList().Items
	return r.changeDomainCheck(objectName(parts[0]), objectName(parts[1])[0], func(def *pgtypes.Def, at int) error {
		def.Over.Checks[at].Comment = stmt.Comment
		return nil
	})
}
