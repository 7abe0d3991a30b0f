package liteschema

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// affinity applies SQLite's rules to a declared type.
func affinity(declared string) string {
	switch declared = folded(declared); {
	case containsAny(declared, "int"):
		return "INTEGER"
	case containsAny(declared, "char", "clob", "text"):
		return "TEXT"
	case declared == "" || containsAny(declared, "blob"):
		return "BLOB"
	case containsAny(declared, "real", "floa", "doub"): //nolint:misspell // SQLite looks for these four letters.
		return "REAL"
	}
	return "NUMERIC"
}

// keepsForm reports whether a column so declared stores the values of t as we write them.
func keepsForm(declared string, t pgtypes.Type) bool {
	own, has := litecodec.StorageClass(t), affinity(declared)
	looksNumeric := t.IsString() || t.OID == pgtypes.NumericOID || t.OID == pgtypes.JSONOID || t.OID == pgtypes.JSONBOID || t.IsEnum()
	switch {
	case has == own || has == "BLOB" || own == "BLOB":
		return true
	case own == "TEXT":
		return !looksNumeric
	}
	return own == "INTEGER" && has == "NUMERIC"
}

var modifierPattern = regexp.MustCompile(`\(\s*(\d{1,7})\s*(?:,\s*(\d{1,3})\s*)?\)`)

// candidateTypes lists the types that a declared type suggests, best first. Every value fits the last one.
func candidateTypes(declared string) []pgtypes.Type {
	const maxPrecision, lengthBias = 1000, 4
	var size, scale int
	if match := modifierPattern.FindStringSubmatch(declared); match != nil {
		size, _ = strconv.Atoi(match[1])
		scale, _ = strconv.Atoi(match[2])
	}
	name, has := folded(declared), affinity(declared)
	numbers := []pgtypes.Type{pgtypes.Int8, pgtypes.Float8, pgtypes.Numeric}
	var best []pgtypes.Type
	switch {
	case containsAny(name, "bool") || name == "bit":
		best = append([]pgtypes.Type{pgtypes.Bool}, numbers...)
	case containsAny(name, "timestamptz", "with time zone"):
		best = append([]pgtypes.Type{pgtypes.TimestampTZ}, numbers...)
	case containsAny(name, "datetime", "timestamp"):
		best = append([]pgtypes.Type{pgtypes.Timestamp, pgtypes.TimestampTZ}, numbers...)
	case name == "date":
		best = append([]pgtypes.Type{pgtypes.Date, pgtypes.Timestamp, pgtypes.TimestampTZ}, numbers...)
	case name == "time":
		best = append([]pgtypes.Type{pgtypes.Time}, numbers...)
	case name == "uuid" || name == "guid":
		best = []pgtypes.Type{pgtypes.UUID}
	case containsAny(name, "json"):
		best = []pgtypes.Type{pgtypes.JSON}
	case has == "INTEGER":
		best = []pgtypes.Type{pgtypes.Int8, pgtypes.Numeric}
	case has == "TEXT" && size > 0:
		best = []pgtypes.Type{{OID: pgtypes.VarcharOID, Mod: int32(size + lengthBias)}}
	case has == "TEXT":
	case has == "REAL":
		best = []pgtypes.Type{pgtypes.Float8}
	case containsAny(name, "blob", "binary", "bytea"):
		best = append([]pgtypes.Type{pgtypes.Bytea}, numbers...)
	case containsAny(name, "num", "dec", "money") && size > 0 && size <= maxPrecision:
		best = []pgtypes.Type{{OID: pgtypes.NumericOID, Mod: pgtypes.NumericMod(size, scale)}, pgtypes.Numeric}
	case containsAny(name, "num", "dec", "money"):
		best = []pgtypes.Type{pgtypes.Numeric}
	default:
		// The values alone decide, and a column without any is text.
		best = append([]pgtypes.Type{pgtypes.Text}, append(numbers, pgtypes.Bytea)...)
	}
	return append(best, pgtypes.Text, pgtypes.Bytea)
}

// fitting narrows down a column's type as it sees the values.
type fitting struct {
	candidates []pgtypes.Type
	// unfit and loose tell for each candidate whether a value would change, or is not stored as we store it.
	unfit, loose                []bool
	hasNull, hasNumber, hasText bool
}

func newFitting(candidates []pgtypes.Type) *fitting {
	return &fitting{candidates: candidates, unfit: make([]bool, len(candidates)), loose: make([]bool, len(candidates))}
}

func (f *fitting) see(v sqlite.Value) {
	if v.IsNull() {
		f.hasNull = true
		return
	}
	isNumber := v.Kind() == sqlite.KindInteger || v.Kind() == sqlite.KindReal
	f.hasNumber, f.hasText = f.hasNumber || isNumber, f.hasText || !isNumber
	for i, t := range f.candidates {
		if isNumber && temporalPatterns[t.OID] != nil {
			f.loose[i] = true // The whole column decides: see refuseTimes.
		} else if !f.unfit[i] {
			f.try(i, v)
		}
	}
}

func (f *fitting) try(i int, v sqlite.Value) {
	t := f.candidates[i]
	// The last two candidates show any value as its text or bytes. Before them, that is not enough.
	lastResort := i >= len(f.candidates)-2
	loaded, err := litecodec.Load(t, v)
	f.unfit[i] = err != nil || !lastResort && !fits(t, v, loaded) || t.OID == pgtypes.TextOID && v.Kind() == sqlite.KindBlob
	f.loose[i] = f.loose[i] || !f.unfit[i] && litecodec.Store(t, loaded) != v
}

// refuseTimes rules out the types of dates and times, if the column has a number.
func (f *fitting) refuseTimes() {
	for i, t := range f.candidates {
		f.unfit[i] = f.unfit[i] || f.hasNumber && temporalPatterns[t.OID] != nil
	}
}

// result leaves a column of times that also has numbers one of times, in which reading a number fails.
// As text, it would compare the two kinds by their characters.
func (f *fitting) result() (t pgtypes.Type, loose bool) {
	if !f.hasText {
		f.refuseTimes()
	}
	at := slices.Index(f.unfit, false)
	return f.candidates[at], f.loose[at]
}

var (
	// The patterns allow no more digits than a microsecond has.
	clockPattern     = `\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?`
	temporalPatterns = map[pgtypes.OID]*regexp.Regexp{
		pgtypes.DateOID:        regexp.MustCompile(`^\d{4}-\d\d-\d\d([ T]00:00(:00(\.0+)?)?)?$`),
		pgtypes.TimeOID:        regexp.MustCompile(`^` + clockPattern + `$`),
		pgtypes.TimestampOID:   regexp.MustCompile(`^\d{4}-\d\d-\d\d([ T]` + clockPattern + `)?$`),
		pgtypes.TimestampTZOID: regexp.MustCompile(`^\d{4}-\d\d-\d\d([ T]` + clockPattern + ` ?(Z|[-+]\d\d(:?\d\d)?)?)?$`),
	}
)

// fits reports whether a value that could be read as t says the same there.
func fits(t pgtypes.Type, v sqlite.Value, loaded pgtypes.Value) bool {
	isNumber := v.Kind() == sqlite.KindInteger || v.Kind() == sqlite.KindReal
	switch t.OID {
	case pgtypes.BoolOID:
		return v == sqlite.Int(0) || v == sqlite.Int(1) || v.Kind() == sqlite.KindText && slices.Contains([]string{"t", "f", "true", "false"}, folded(v.Text()))
	case pgtypes.Int8OID:
		return v.Kind() == sqlite.KindInteger
	case pgtypes.Float8OID:
		const exactIntegers = 1 << 53
		return v.Kind() == sqlite.KindReal || v.Kind() == sqlite.KindInteger && v.Int() >= -exactIntegers && v.Int() <= exactIntegers || v == sqlite.Text("NaN")
	case pgtypes.NumericOID:
		unrounded, err := litecodec.Load(pgtypes.Numeric, v)
		return (isNumber || v == sqlite.Text(loaded.Text())) && err == nil && pgtypes.Compare(pgtypes.Canonical, pgtypes.Numeric, loaded, unrounded) == 0
	case pgtypes.VarcharOID:
		return v.Kind() == sqlite.KindText && utf8.RuneCountInString(v.Text()) <= int(t.Mod-4)
	case pgtypes.JSONOID:
		return v.Kind() != sqlite.KindBlob
	}
	canonical := litecodec.Store(t, loaded) == v
	return canonical || temporalPatterns[t.OID] != nil && v.Kind() == sqlite.KindText && temporalPatterns[t.OID].MatchString(v.Text())
}
