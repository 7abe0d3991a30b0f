package timetravel

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// narrowTo leaves out the columns of which history says nothing at an instant, so that a restore leaves them alone.
// It fails if the table did not exist then, which would read as its having been empty.
func (s *subject) narrowTo(instant pgtypes.Value) error {
	t, at := s.host.Archive().Mirror.Table(s.table.OID), temporal.Instant(instant.Int())
	if t == nil {
		return temporal.NoHistory(s.table.Name)
	}
	if err := t.Gaps.Check(s.table.Name, temporal.Period{First: at, Last: at}); err != nil {
		return err
	}
	versions, values, err := s.unrestricted().countUpTo(instant)
	if err != nil {
		return err
	}
	// Where the table's creation was not recorded, only a version proves it.
	isRecorded := slices.ContainsFunc(slices.Concat(t.Absent, t.Gaps), func(gap temporal.Gap) bool { return gap.After == temporal.Beginning })
	if t.Absent.Check(s.table.Name, temporal.Period{First: at, Last: at}) != nil || !isRecorded && versions == 0 {
		return pgerr.New(codes.InvalidParameterValue, `table "%s" is not known to have existed at %s`, s.table.Name, at)
	}
	var columns []*catalog.Column
	key := slices.Clone(s.key)
	for i, column := range s.columns {
		// One that takes no NULL, and had never held anything else, was added or filled later.
		unknown := t.Excludes(column.Num) || len(t.Added) == len(s.columns) && t.Added[i] > at ||
			versions > 0 && values[i] == 0 && cmp.Or(s.definition().Column(column.Num), column).NotNull
		switch part := slices.Index(s.key, i); {
		case part >= 0 && unknown:
			return pgerr.New(codes.InvalidParameterValue, `key column "%s" of table "%s" did not exist at %s`, column.Name, s.table.Name, at)
		case part >= 0:
			key[part] = len(columns)
		case unknown:
			continue
		}
		columns = append(columns, column)
	}
	s.columns, s.key = columns, key
	return nil
}

// countUpTo counts the versions that had begun by an instant, and each column's values in them.
func (s *subject) countUpTo(instant pgtypes.Value) (versions int64, values []int64, err error) {
	counts := []string{"pg_catalog.count(*)"}
	for _, column := range s.columns {
		counts = append(counts, "pg_catalog.count("+postgres.Quote(column.Name)+")")
	}
	rows, err := s.query(fmt.Sprintf("SELECT %s FROM %s FOR SYSTEM_TIME ALL WHERE _yoda_from <= $1", strings.Join(counts, ", "), s.name()), nil, instant)
	if err != nil {
		return 0, nil, err
	}
	found, err := pgtypes.Collect(rows)
	if err != nil {
		return 0, nil, err
	}
	for _, count := range found[0] {
		values = append(values, count.Int())
	}
	return values[0], values[1:], nil
}
