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
)

const utf8Encoding = 6

func init() {
	maps.Copy(listers, map[string]func(*listing){
		"pg_database": (*listing).databases, "pg_settings": (*listing).settings,
		"pg_timezone_names":   func(l *listing) { l.zones(datetime.Zones) },
		"pg_timezone_abbrevs": func(l *listing) { l.zones(datetime.Abbreviations) },
	})
}

// DatabaseLister is a session on a server that may have other databases.
type DatabaseLister interface {
	DatabaseNames() []string
	// DatabaseKey finds one's key in the catalog.Cluster.
	DatabaseKey(name string) (key string, exists bool)
}

// DatabaseOID follows from the name, so that the catalogs of all databases agree on it.
func DatabaseOID(name string) pgtypes.OID {
	const postgresOID = 5
	if name == "postgres" {
		return postgresOID
	}
	return catalog.FirstUserOID + pgtypes.OID(crc32.ChecksumIEEE([]byte(name))>>2)
}

func (l *listing) databaseNames() []string {
	names := []string{l.session.Database()}
	if lister, can := l.session.(DatabaseLister); can {
		names = append(names, lister.DatabaseNames()...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (l *listing) databases() {
	for _, name := range l.databaseNames() {
		l.database(name)
	}
}

func (l *listing) database(name string) {
	const defaultTablespaceOID = 1663
	key, _ := databaseKey(l.session, name)
	rights := l.Authority.Database(key)
	l.add(cells{
		"oid": number(DatabaseOID(name)), "datname": text(name), "datdba": number(rights.Owner), "datacl": l.acl(rights.ACL), "encoding": number(utf8Encoding),
		"datlocprovider": text("c"), "datallowconn": yes, "datconnlimit": number(-1), "dattablespace": number(defaultTablespaceOID),
		"datcollate": text("C.UTF-8"), "datctype": text("C.UTF-8"),
	})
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
