package pgcatalog

import (
	"maps"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	maps.Copy(listers, map[string]func(*listing){
		"domains": (*listing).standardDomains, "domain_constraints": (*listing).standardDomainChecks,
		"column_domain_usage": (*listing).domainUsage, "attributes": (*listing).standardAttributes,
		"user_defined_types": (*listing).standardComposites,
	})
}

// domainFamily returns the columns of pg_type that a domain has of its own.
func (l *listing) domainFamily(def *pgtypes.Def) cells {
	base := def.Over.Base
	category, _ := base.Category()
	family := layoutOf(base).with(cells{
		"typtype": text("d"), "typcategory": text(string(rune(category))), "typisdefined": yes, "typdelim": text(","),
		"typinput": procOID("domain_in"), "typreceive": procOID("domain_recv"), "typoutput": procOID("textout"), "typsend": procOID("textsend"),
		"typbasetype": number(base.Listed()), "typtypmod": number(declaredMod(base)), "typnotnull": flag(def.Over.NotNull),
		"typndims": number(flag(base.IsArray() && !base.IsDomain()).Int()), "typdefaultbin": optional(def.Over.Default), "typdefault": l.domainDefault(def),
		"typcollation": number(collationOf(&catalog.Column{Type: def.Type()})),
	})
	if builtin, found := builtinByOID("pg_type", base.OID); found {
		family["typoutput"], family["typsend"] = builtin.get("typoutput"), builtin.get("typsend")
	}
	return family
}

// declaredMod is the modifier that was written after a type's name. A domain takes none.
func declaredMod(t pgtypes.Type) int32 {
	if t.Domain != nil {
		return pgtypes.NoMod
	}
	return t.Mod
}

func (l *listing) domainDefault(def *pgtypes.Def) pgtypes.Value {
	if def.Over.Default == "" {
		return pgtypes.Null
	}
	return l.printed(l.Stored(def.Over.Default, nil))
}

func (l *listing) eachDomainCheck(visit func(*pgtypes.Def, pgtypes.DomainCheck)) {
	for _, def := range l.Catalog.Domains() {
		for _, check := range def.Over.Checks {
			visit(def, check)
		}
	}
}

// domainConstraints adds to pg_constraint.
func (l *listing) domainConstraints() {
	l.eachDomainCheck(func(def *pgtypes.Def, check pgtypes.DomainCheck) {
		l.add(cells{
			"oid": number(check.OID), "conname": text(check.Name), "connamespace": l.schemaOID(def.Schema), "contype": text(catalog.Check),
			"contypid": number(def.OID), "convalidated": flag(!check.NotValid), "conislocal": yes, "conbin": text(check.Test),
			"confupdtype": text(" "), "confdeltype": text(" "), "confmatchtype": text(" "),
		})
	})
}

// standardDomainChecks serves domain_constraints, and adds to check_constraints.
func (l *listing) standardDomainChecks() {
	l.eachDomainCheck(func(def *pgtypes.Def, check pgtypes.DomainCheck) {
		l.add(l.named("constraint", def.Schema, check.Name), l.named("domain", def.Schema, def.Name), cells{
			"is_deferrable": yesOrNo(false), "initially_deferred": yesOrNo(false),
			"check_clause": text(strings.TrimPrefix(l.printed(l.DomainCheckDef(def, check)).Text(), "CHECK ")),
		})
	})
}

func (l *listing) standardDomains() {
	for _, def := range l.Catalog.Domains() {
		row := l.named("domain", def.Schema, def.Name).with(cells{"domain_default": l.domainDefault(def), "dtd_identifier": text("1")})
		if def.Over.Collation != "" {
			maps.Copy(row, l.named("collation", catalog.SystemSchema, def.Over.Collation))
		}
		l.add(l.describeType(def.Over.Base), row)
	}
}

// describeColumnType is describeType, which for a domain describes its base.
func (l *listing) describeColumnType(t pgtypes.Type) cells {
	if !t.IsDomain() {
		return l.describeType(t)
	}
	return l.describeType(t.Domain.Over.Base).with(l.named("domain", t.Domain.Schema, t.Domain.Name))
}

func (l *listing) domainUsage() {
	for _, relation := range l.relations(catalog.Table, catalog.View) {
		for _, column := range relation.Columns {
			if t := column.Type; t.IsDomain() {
				l.add(l.table(relation), l.named("domain", t.Domain.Schema, t.Domain.Name), cells{"column_name": text(column.Name)})
			}
		}
	}
}

func (l *listing) standardComposites() {
	for _, composite := range l.relations(catalog.Composite) {
		l.add(l.named("user_defined_type", composite.Schema, composite.Name), cells{"user_defined_type_category": text("STRUCTURED"), "is_instantiable": yesOrNo(true)})
	}
}

func (l *listing) standardAttributes() {
	for _, composite := range l.relations(catalog.Composite) {
		for _, column := range composite.Columns {
			described := l.describeType(column.Type)
			l.add(described, l.named("attribute_udt", described["udt_schema"].Text(), described["udt_name"].Text()), l.named("udt", composite.Schema, composite.Name), cells{
				"attribute_name": text(column.Name), "ordinal_position": number(column.Num), "dtd_identifier": digits(int64(column.Num)),
				"is_nullable": yesOrNo(!refusesNull(column.Type)), "is_derived_reference_attribute": yesOrNo(false),
			})
		}
	}
}

func refusesNull(t pgtypes.Type) bool { return t.IsDomain() && t.Domain.Over.NotNull }
