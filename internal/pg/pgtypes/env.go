package pgtypes

import (
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
)

// The two halves of the DateStyle setting, and the IntervalStyle setting.
type (
	DateStyle     = datetime.Style
	DateOrder     = datetime.Order
	IntervalStyle = datetime.IntervalStyle
)

// The values of those settings.
const (
	DateISO      = datetime.StyleISO
	DateSQL      = datetime.StyleSQL
	DatePostgres = datetime.StylePostgres
	DateGerman   = datetime.StyleGerman

	OrderMDY = datetime.OrderMDY
	OrderDMY = datetime.OrderDMY
	OrderYMD = datetime.OrderYMD

	IntervalPostgres        = datetime.IntervalPostgres
	IntervalPostgresVerbose = datetime.IntervalPostgresVerbose
	IntervalSQLStandard     = datetime.IntervalSQLStandard
	IntervalISO8601         = datetime.IntervalISO8601
)

// Env holds the session state on which values' text, order and arithmetic depend.
// It does not change while a statement runs, so engine threads may share it.
type Env struct {
	Zone             *time.Location
	DateStyle        DateStyle
	DateOrder        DateOrder
	IntervalStyle    IntervalStyle
	ExtraFloatDigits int
	ByteaEscape      bool
	// SearchConfig names default_text_search_config, and is empty for the initial one.
	SearchConfig string
	// Similarity has the thresholds of pg_trgm.
	Similarity Thresholds
	// Collation orders text; nil orders it by bytes.
	Collation Collation
	// Upstream is the server whose answers are wanted. Nil is Postgres 15 with this machine's time zones.
	Upstream Upstream
	// Objects gives the reg* types their names; nil prints them as numbers.
	Objects ObjectNames
	// TransactionStart and StatementStart are timestamptz values.
	TransactionStart, StatementStart int64
}

// Thresholds are the least similarities at which the operators %, <% and <<% hold.
type Thresholds struct{ Whole, Word, StrictWord float64 }

func (env *Env) dateSettings() datetime.Settings {
	return datetime.Settings{Zone: env.Zone, Style: env.DateStyle, Order: env.DateOrder, Now: env.TransactionStart}
}

// Collation is a deterministic text order.
type Collation interface {
	// AppendKey appends bytes, none of them zero, that sort as text does. Equal keys are ordered by the text's bytes.
	AppendKey(dst []byte, text string) []byte
}

// ObjectNames translates between catalog OIDs and names for one of the reg* types.
type ObjectNames interface {
	ObjectName(regType, object OID) string
	ObjectOID(regType OID, name string) (OID, error)
}

// Canonical is the environment in which stored and nested values are spelled. Do not change it.
var Canonical = &Env{Zone: time.UTC, ExtraFloatDigits: 1, Similarity: Thresholds{Whole: 0.3, Word: 0.6, StrictWord: 0.5}}

// TimestampOf converts a Go time to a timestamptz value's microseconds.
func TimestampOf(t time.Time) int64 { return t.UnixMicro() - EpochMicros }
