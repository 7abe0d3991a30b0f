package settings

import (
	_ "embed"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/base/tsv"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

//go:generate ./generate.sh

//go:embed parameters.tsv
var parametersTSV string

// parameter defines one setting. Values are held as pg_settings shows them: numbers are in unit, with no suffix.
type parameter struct {
	name string
	// kind and context are as in pg_settings.
	kind, context string
	unit          string
	initial       string
	min, max      float64
	choices       []string
	description   string
	// hidden parameters are left out of listings.
	hidden bool
	// apply checks a value further, stores it in v's fields, and returns its canonical spelling. It may be nil.
	apply func(v *Values, value string) (string, error)
}

// parameters are keyed by their names in lower case.
var parameters = sync.OnceValue(func() map[string]*parameter {
	all := map[string]*parameter{}
	for row := range tsv.Rows(parametersTSV) {
		p := &parameter{name: row[0], kind: row[1], context: row[2], unit: row[3], initial: row[4], choices: strings.Split(row[7], ",")}
		p.min, _ = strconv.ParseFloat(row[5], 64)
		p.max, _ = strconv.ParseFloat(row[6], 64)
		all[strings.ToLower(p.name)] = p
	}
	for _, p := range extraParameters() {
		all[p.name] = p
	}
	for name, value := range initialValues {
		all[name].initial = value
	}
	for name, apply := range appliers() {
		all[name].apply = apply
	}
	return all
})

func (p *parameter) invalid(value string) *pgerr.Error {
	return pgerr.New(codes.InvalidParameterValue, `invalid value for parameter "%s": "%s"`, p.name, value)
}

func (p *parameter) checkChangeable() error {
	switch p.context {
	case "internal":
		return pgerr.New(codes.CantChangeRuntimeParam, `parameter "%s" cannot be changed`, p.name)
	case "postmaster":
		return pgerr.New(codes.CantChangeRuntimeParam, `parameter "%s" cannot be changed without restarting the server`, p.name)
	case "sighup":
		return pgerr.New(codes.CantChangeRuntimeParam, `parameter "%s" cannot be changed now`, p.name)
	}
	return nil
}

// normalize checks a value against the parameter's kind.
func (p *parameter) normalize(value string) (string, error) {
	switch p.kind {
	case "bool":
		on, valid := pgtypes.ParseBool(value)
		if !valid {
			return "", pgerr.New(codes.InvalidParameterValue, `parameter "%s" requires a Boolean value`, p.name)
		}
		return onOff(on), nil
	case "enum":
		return p.normalizeChoice(value)
	case "integer", "real":
		return p.normalizeNumber(value)
	}
	return value, nil
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// choiceAliases are spellings that any enum with the choice on the right accepts.
var choiceAliases = map[string]string{"true": "on", "yes": "on", "1": "on", "false": "off", "no": "off", "0": "off", "debug": "debug2"}

func (p *parameter) normalizeChoice(value string) (string, error) {
	choice := strings.ToLower(value)
	if alias, found := choiceAliases[choice]; found {
		choice = alias
	}
	// client_min_messages takes info without listing it.
	if !slices.Contains(p.choices, choice) && (p.name != "client_min_messages" || choice != "info") {
		return "", p.invalid(value).WithHint("Available values: %s.", strings.Join(p.choices, ", "))
	}
	return choice, nil
}

type unit struct {
	suffix string
	size   float64
}

// Units come largest first.
var (
	memoryUnits = []unit{{"TB", 1 << 40}, {"GB", 1 << 30}, {"MB", 1 << 20}, {"kB", 1 << 10}, {"B", 1}}
	timeUnits   = []unit{{"d", 86400e6}, {"h", 3600e6}, {"min", 60e6}, {"s", 1e6}, {"ms", 1e3}, {"us", 1}}
)

// units returns the units that the parameter takes, and the size of its own among them.
func (p *parameter) units() (family []unit, own float64) {
	if p.unit == "8kB" {
		return memoryUnits, 8 << 10
	}
	for _, family := range [][]unit{memoryUnits, timeUnits} {
		if at := findUnit(family, p.unit); at >= 0 {
			return family, family[at].size
		}
	}
	return nil, 1
}

func findUnit(family []unit, suffix string) int {
	return slices.IndexFunc(family, func(u unit) bool { return u.suffix == suffix })
}

func (p *parameter) normalizeNumber(value string) (string, error) {
	number, suffix, valid := splitNumber(strings.TrimSpace(value), p.kind == "integer")
	family, own := p.units()
	at := findUnit(family, suffix)
	switch {
	case !valid || suffix != "" && family == nil:
		return "", p.invalid(value)
	case suffix != "" && at < 0 && family[0] == memoryUnits[0]:
		return "", p.invalid(value).WithHint(`Valid units for this parameter are "B", "kB", "MB", "GB", and "TB".`)
	case suffix != "" && at < 0:
		return "", p.invalid(value).WithHint(`Valid units for this parameter are "us", "ms", "s", "min", "h", and "d".`)
	case suffix != "":
		// A fraction is rounded to a whole number of the next smaller unit.
		step := family[min(at+1, len(family)-1)].size
		number = math.RoundToEven(number*family[at].size/step) * step / own
	}
	if p.kind == "integer" {
		if number = math.RoundToEven(number); number < math.MinInt32 || number > math.MaxInt32 {
			return "", p.invalid(value).WithHint("Value exceeds integer range.")
		}
	}
	if number < p.min || number > p.max {
		return "", pgerr.New(codes.InvalidParameterValue, `%s is outside the valid range for parameter "%s" (%s .. %s)`,
			strings.TrimSpace(p.formatNumber(number)+" "+p.unit), p.name, p.formatNumber(p.min), p.formatNumber(p.max))
	}
	return p.formatNumber(number), nil
}

// splitNumber reads the longest number that text starts with. An integer may be octal or hexadecimal, as in C.
func splitNumber(text string, isInteger bool) (number float64, suffix string, valid bool) {
	const longest = 64
	for end := min(len(text), longest); end > 0 && !strings.Contains(text, "_"); end-- {
		suffix = strings.TrimSpace(text[end:])
		if whole, err := strconv.ParseInt(text[:end], 0, 64); err == nil && isInteger {
			return float64(whole), suffix, true
		}
		if number, err := strconv.ParseFloat(text[:end], 64); err == nil {
			return number, suffix, !math.IsNaN(number)
		}
	}
	return 0, "", false
}

func (p *parameter) formatNumber(number float64) string {
	if p.kind == "integer" {
		return strconv.FormatInt(int64(number), 10)
	}
	return strconv.FormatFloat(number, 'g', 6, 64)
}

// display spells a held value as SHOW does, in the largest unit that divides it.
func (p *parameter) display(value string) string {
	if p.unit == "" {
		return value
	}
	family, own := p.units()
	number, _ := strconv.ParseFloat(value, 64)
	for _, u := range family {
		if scaled := number * own / u.size; number > 0 && scaled == math.Trunc(scaled) {
			return p.formatNumber(scaled) + u.suffix
		}
	}
	return value
}
