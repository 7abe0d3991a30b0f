package liteschema

import (
	"context"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

// Release takes every object of ours out of a file. The user's indexes stay, under their own names. It lists those that
// cannot, because they call our function.
func Release(ctx context.Context, conn *sqlite.Conn, cat *catalog.Catalog) (lost []string, err error) {
	f := file{ctx, conn, cat}
	objects, err := conn.Query(ctx, "SELECT type, name FROM sqlite_schema ORDER BY type = 'table'")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, object := range objects {
		if name := object[1].Text(); !strings.HasPrefix(name, ownPrefix) {
			names = append(names, folded(name))
		} else if err := f.exec("DROP "+object[0].Text()+" %s", name); err != nil {
			return nil, err
		}
	}
	for _, table := range cat.Relations() {
		for _, index := range table.Indexes {
			if !isLocalTable(table) || !strings.HasPrefix(index.StoredAs, indexPrefix) {
				continue
			}
			name := freeName(index.Name, func(name string) bool { return slices.Contains(names, folded(name)) })
			names = append(names, folded(name))
			sql, err := f.indexSQL(table, index, name, forEquality)
			if err == nil && strings.Contains(sql, ownFunction) {
				lost = append(lost, index.Name)
			} else if err == nil {
				err = conn.Exec(ctx, sql)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return lost, nil
}
