package pgcatalog

import (
	"hash/crc32"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

const (
	publicSchemaOID  pgtypes.OID = 2200
	databaseOwnerOID pgtypes.OID = 6171
	databaseOwner                = "pg_database_owner"
	utf8Encoding                 = 6
)

func init() {
	maps.Copy(listers, map[string]func(*listing){
		"pg_database": (*listing).databases, "pg_roles": (*listing).roles, "pg_authid": (*listing).roles, "pg_user": (*listing).user,
		"pg_shadow": (*listing).user, "pg_settings": (*listing).settings, "pg_init_privs": (*listing).initialPrivileges,
		"pg_timezone_names":   func(l *listing) { l.zones(datetime.Zones) },
		"pg_timezone_abbrevs": func(l *listing) { l.zones(datetime.Abbreviations) },
	})
}

// DatabaseLister is a session on a server that may have other databases.
type DatabaseLister interface{ DatabaseNames() []string }

// DatabaseOID follows from the name, so that the catalogs of all databases agree on it.
func DatabaseOID(name string) pgtypes.OID {
	const postgresOID = 5
	if name == "postgres" {
		return postgresOID
	}
	return catalog.FirstUserOID + pgtypes.OID(crc32.ChecksumIEEE([]byte(name))>>2)
}

func (l *listing) databases() {
	names := []string{l.session.Database()}
	if lister, can := l.session.(DatabaseLister); can {
		names = append(names, lister.DatabaseNames()...)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		l.database(name)
	}
}

func (l *listing) database(name string) {
	const defaultTablespaceOID = 1663
	l.add(cells{
		"oid": number(DatabaseOID(name)), "datname": text(name), "datdba": owner, "encoding": number(utf8Encoding),
		"datlocprovider": text("c"), "datallowconn": yes, "datconnlimit": number(-1), "dattablespace": number(defaultTablespaceOID),
		"datcollate": text("C.UTF-8"), "datctype": text("C.UTF-8"),
	})
}

// roles lists the session's own, which may do everything that can be done here, and the owner of schema public.
func (l *listing) roles() {
	for _, role := range []struct {
		oid  pgtypes.OID
		name string
	}{{deparse.UserOID, l.User}, {databaseOwnerOID, databaseOwner}} {
		isUser := flag(role.oid == deparse.UserOID)
		l.add(cells{
			"oid": number(role.oid), "rolname": text(role.name), "rolinherit": yes, "rolconnlimit": number(-1),
			"rolsuper": isUser, "rolcanlogin": isUser, "rolcreaterole": isUser, "rolcreatedb": isUser, "rolreplication": isUser, "rolbypassrls": isUser,
			"rolpassword": when(l.relation.Name == "pg_roles", text("********")),
		})
	}
}

func (l *listing) user() {
	l.add(cells{
		"usename": text(l.User), "usesysid": owner, "usecreatedb": yes, "usesuper": yes, "userepl": yes, "usebypassrls": yes,
		"passwd": when(l.relation.Name == "pg_user", text("********")),
	})
}

func (l *listing) initialPrivileges() {
	class := address{class: "pg_namespace"}.classOID()
	for oid, role := range map[pgtypes.OID]string{publicSchemaOID: databaseOwner, systemSchemaOID: pgtypes.QuoteIdent(l.User)} {
		l.add(cells{"objoid": number(oid), "classoid": class, "privtype": text("i"), "initprivs": schemaACL(role)})
	}
}

func (l *listing) settings() {
	lister, can := l.session.(settingLister)
	if !can {
		return
	}
	for _, s := range lister.Settings() {
		l.add(cells{
			"name": text(s.Name), "setting": text(s.Value), "unit": optional(s.Unit), "category": text(s.Category), "short_desc": text(s.Description),
			"context": text(s.Context), "vartype": text(s.Type), "source": text(s.Source), "boot_val": text(s.Default), "reset_val": text(s.Default),
			"pending_restart": no,
		})
	}
}

func (l *listing) zones(states func(instant int64) iter.Seq[datetime.ZoneState]) {
	for zone := range states(pgtypes.TimestampOf(time.Now())) {
		l.add(cells{
			"name": text(zone.Name), "abbrev": text(zone.Abbreviation), "is_dst": flag(zone.Daylight),
			"utc_offset": pgtypes.IntervalValue(0, 0, (time.Duration(zone.Offset) * time.Second).Microseconds()),
		})
	}
}
