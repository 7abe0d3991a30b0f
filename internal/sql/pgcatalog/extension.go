package pgcatalog

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	listers["pg_extension"], listers["pg_available_extensions"] = (*listing).extensions, (*listing).availableExtensions
	pgfunc.RegisterSet("pg_available_extensions()", availableExtensions)
}

func (l *listing) extensions() {
	for extension, schema := range l.Catalog.Extensions() {
		l.add(cells{
			"oid": number(extension.OID), "extname": text(extension.Name), "extowner": number(l.Catalog.Protection(extension.OID).Owner), "extnamespace": number(schema.OID),
			"extrelocatable": yes, "extversion": text(pgsig.FindExtension(extension.Name).Version),
		})
	}
}

func (l *listing) availableExtensions() {
	for _, extension := range pgsig.Extensions {
		_, schema := l.Catalog.Extension(extension.Name)
		l.add(cells{
			"name": text(extension.Name), "default_version": text(extension.Version), "comment": text(extension.Comment),
			"installed_version": when(schema != nil, text(extension.Version)),
		})
	}
}

func availableExtensions(*pgfunc.Call, []pgtypes.Value) (pgtypes.Rows, error) {
	var rows [][]pgtypes.Value
	for extension := range builtinRows("pg_available_extensions") {
		rows = append(rows, []pgtypes.Value{extension.get("name"), extension.get("default_version"), extension.get("comment")})
	}
	for _, extension := range pgsig.Extensions {
		rows = append(rows, []pgtypes.Value{text(extension.Name), text(extension.Version), text(extension.Comment)})
	}
	return pgtypes.RowsOf(rows...), nil
}
