package traits

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	maxZones = 2048
	askTime  = 5 * time.Second
	// verdictLife is how long a comparison holds. The upstream's rules can be updated while it runs.
	verdictLife = time.Hour
)

// zones compares each time zone with the upstream's when it is first used. All of them at once would keep clients waiting.
type zones struct {
	source   *postgres.Source
	asking   sync.Mutex
	verdicts *lru.Cache[string, verdict]
}

type verdict struct {
	err   error
	until time.Time
}

func newZones(source *postgres.Source) *zones {
	verdicts, _ := lru.New[string, verdict](maxZones) // The size is positive.
	return &zones{source: source, verdicts: verdicts}
}

// CheckZone implements pgtypes.Upstream.
func (z *zones) CheckZone(name string) error {
	if name == "UTC" || name == "Etc/UTC" {
		return nil
	}
	if v, found := z.recall(name); found {
		return v.err
	}
	z.asking.Lock()
	defer z.asking.Unlock()
	v, found := z.recall(name)
	if !found {
		v = z.judge(name)
		z.verdicts.Add(strings.Clone(name), v)
	}
	return v.err
}

func (z *zones) recall(name string) (v verdict, found bool) {
	v, found = z.verdicts.Peek(name)
	return v, found && time.Now().Before(v.until)
}

func (z *zones) judge(name string) verdict {
	switch same, err := z.compare(name); {
	case err != nil:
		return verdict{pgerr.Unsupported(`time zone "%s", whose rules could not be compared with the upstream's,`, name), time.Now().Add(askTime)}
	case !same:
		return verdict{pgerr.Unsupported(`time zone "%s", which has other rules on the upstream's machine,`, name).
			WithHint("Give both machines the same release of the time zone database."), time.Now().Add(verdictLife)}
	}
	return verdict{nil, time.Now().Add(verdictLife)}
}

const zoneDigest = `SELECT encode(sha256(convert_to(string_agg(date_part('timezone', t) || to_char(t, 'TZ'), ',' ORDER BY n), 'UTF8')), 'hex') AS digest
	FROM unnest('{%s}'::float8[]) WITH ORDINALITY AS u (seconds, n), to_timestamp(seconds) AS t`

func (z *zones) compare(name string) (same bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), askTime)
	defer cancel()
	conn, err := z.source.Connect(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	zone, unknown := datetime.ParseTimeZone(name)
	err = conn.Run(ctx, "SELECT set_config('TimeZone', "+pgtypes.QuoteLiteral(name)+", false)")
	switch {
	case postgres.Code(err) == codes.InvalidParameterValue:
		return unknown != nil, nil
	case err != nil || unknown != nil:
		return false, err
	}
	var seconds, readings []string
	for _, instant := range telling(zone) {
		abbreviation, offset := instant.Zone()
		seconds, readings = append(seconds, strconv.FormatInt(instant.Unix(), 10)), append(readings, strconv.Itoa(offset)+abbreviation)
	}
	var theirs struct{ Digest string }
	err = conn.Get(ctx, &theirs, fmt.Sprintf(zoneDigest, strings.Join(seconds, ",")))
	ours := sha256.Sum256([]byte(strings.Join(readings, ",")))
	return theirs.Digest == hex.EncodeToString(ours[:]), err
}

// telling lists the instants on both sides of each change of offset, and one in each week for the changes that we lack.
func telling(zone *time.Location) (instants []time.Time) {
	const week = 7 * 24 * time.Hour
	for at := time.Date(1840, 1, 1, 0, 0, 0, 0, time.UTC).In(zone); at.Year() < 2100; {
		instants = append(instants, at)
		next := at.Add(week)
		if _, change := at.ZoneBounds(); change.After(at) && !change.After(next) {
			instants, next = append(instants, change.Add(-time.Second)), change
		}
		at = next
	}
	return instants
}
