package poll

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/temporal"
)

// zones has, by Num, the columns whose times are local to some other zone than UTC. It is nil where that zone is unknown here.
type zones map[int16]*time.Location

const (
	// widestShift is more than any zone sets its clocks back by, and clockSlack less.
	widestShift = 3 * 3600 * second
	clockSlack  = 600 * second
)

var zoneless = regexp.MustCompile(`^\d{4}-\d\d-\d\d([ T][\d:.]+)?$`)

// instant reads a value of a column. A local time that occurs twice is the later one, as in Postgres,
// unless that is yet to come.
func (p *pass) instant(column *catalog.Column, value literal) (at temporal.Instant, readable bool) {
	at, readable = p.unit.instant(value.text())
	if !readable || p.zones[column.Num] == nil || !zoneless.MatchString(value.text()) {
		return at, readable
	}
	zone, local := p.zones[column.Num], int64(at)
	at = temporal.Instant(datetime.FromLocal(zone, local))
	earlier := datetime.FromLocal(zone, local-int64(widestShift)) + int64(widestShift)
	if at > p.now+clockSlack && datetime.ToLocal(zone, earlier) == local {
		return temporal.Instant(earlier), true
	}
	return at, true
}

// bound is the least that a column's values, taken for UTC, can be after an instant.
func (z zones) bound(column *catalog.Column, after temporal.Instant) temporal.Instant {
	zone := z[column.Num]
	if zone == nil {
		return after
	}
	// The clocks may be about to be set back.
	local := temporal.Instant(min(datetime.ToLocal(zone, int64(after)), datetime.ToLocal(zone, int64(after+widestShift))-int64(widestShift)))
	if isZoneless(column.Type) {
		return local
	}
	return min(local, after)
}

func isZoneless(t pgtypes.Type) bool {
	return t.OID == pgtypes.TimestampOID || t.OID == pgtypes.DateOID
}

// zonesOf takes each column without a zone to be in the one that its default names. Otherwise it is in the zone with which the
// source starts our sessions, where now() would be stored as local time.
func (p *postgresDialect) zonesOf(ctx context.Context, table *postgres.Relation) (zones, error) {
	var columns []struct {
		Num           int16
		Default, Zone string
	}
	err := p.conn.Select(ctx, &columns, fmt.Sprintf(`SELECT attnum AS num, pg_get_expr(adbin, adrelid) AS default,
			(SELECT reset_val FROM pg_settings WHERE name = 'TimeZone') AS zone
		FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) AND atttypid IN (%d, %d)
		WHERE attrelid = %d AND attnum > 0`, pgtypes.TimestampOID, pgtypes.DateOID, table.OID))
	if earlier, known := p.zones[table.OID]; err != nil && known && p.blame(err) == lockFault {
		return earlier, nil
	} else if err != nil {
		return nil, err
	}
	found := zones{}
	for _, c := range columns {
		if column := table.Column(c.Num); column == nil || !isZoneless(column.Type) {
			continue
		}
		if zone, known := datetime.LoadZone(zoneNamedBy(c.Default, c.Zone)); !known {
			found[c.Num] = nil
		} else if !isUTC(zone) {
			found[c.Num] = zone
		}
	}
	p.zones[table.OID] = found
	return found, nil
}

// zoneNamedBy finds the zone of an expression such as now() AT TIME ZONE 'utc'. It is empty if that is not a name.
func zoneNamedBy(expression, otherwise string) string {
	node, _ := parse.Expr(expression) // A column without a default has no tree.
	call := node.GetFuncCall()
	if names := parse.Names(call.GetFuncname()); len(call.GetArgs()) != 2 || names[len(names)-1] != "timezone" {
		return otherwise
	}
	name := call.Args[0].GetTypeCast()
	if !slices.Contains(parse.Names(name.GetTypeName().GetNames()), "text") {
		return ""
	}
	return name.GetArg().GetAConst().GetSval().GetSval()
}

func isUTC(zone *time.Location) bool {
	now := time.Now().In(zone)
	_, offset := now.Zone()
	start, end := now.ZoneBounds()
	return offset == 0 && start.IsZero() && end.IsZero()
}

// sqliteLocalTime is the modifier by which SQLite's date functions give this machine's local time.
var sqliteLocalTime = regexp.MustCompile(`(?i)'localtime'`)

func sqliteZones(table *catalog.Relation) zones {
	found := zones{}
	for _, column := range table.Columns {
		if sqliteLocalTime.MatchString(column.StoredDefault) && !isUTC(time.Local) {
			found[column.Num] = time.Local
		}
	}
	return found
}
