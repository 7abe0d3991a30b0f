package textsearch

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// HeadlineOptions are those of ts_headline, under the same names.
type HeadlineOptions struct {
	MaxWords, MinWords, ShortWord, MaxFragments int
	StartSel, StopSel, FragmentDelimiter        string
	HighlightAll                                bool
}

// option is a name, an equals sign, and a value in single quotes, in double quotes or in none.
var option = regexp.MustCompile(`^(?s)("[^"]*"|[^\s,"][^\s=]*)\s*=\s*(?:E?'((?:''|\\\\|[^'])*)'|"((?:""|[^"])*)"|([^\s'"][^\s,]*))[\s,]*`)

var singleQuoted = strings.NewReplacer(`''`, `'`, `\\`, `\`)

// ParseHeadlineOptions reads a list of name=value.
func ParseHeadlineOptions(list string) (HeadlineOptions, error) {
	o := HeadlineOptions{MaxWords: 35, MinWords: 15, ShortWord: 3, StartSel: "<b>", StopSel: "</b>", FragmentDelimiter: " ... "}
	var pairs [][2]string
	for rest := strings.TrimLeft(list, " \t\n\r\f,"); rest != ""; {
		m := option.FindStringSubmatch(rest)
		if m == nil || strings.HasPrefix(m[4], "E'") {
			return o, pgerr.New(codes.Syntax, `invalid parameter list format: "%s"`, list)
		}
		if m[1][0] == '"' {
			m[1] = strings.Trim(m[1], `"`)
		}
		pairs, rest = append(pairs, [2]string{m[1], singleQuoted.Replace(m[2]) + strings.ReplaceAll(m[3], `""`, `"`) + m[4]}), rest[len(m[0]):]
		if n, err := strconv.ParseInt(m[4], 10, 32); err == nil {
			pairs[len(pairs)-1][1] = strconv.FormatInt(n, 10)
		}
	}
	for _, pair := range pairs {
		if err := o.set(pair[0], pair[1]); err != nil {
			return o, err
		}
	}
	return o, o.check()
}

func (o *HeadlineOptions) set(name, value string) error {
	numbers := map[string]*int{"maxwords": &o.MaxWords, "minwords": &o.MinWords, "shortword": &o.ShortWord, "maxfragments": &o.MaxFragments}
	texts := map[string]*string{"startsel": &o.StartSel, "stopsel": &o.StopSel, "fragmentdelimiter": &o.FragmentDelimiter}
	switch key := strings.ToLower(name); {
	case numbers[key] != nil:
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
		if *numbers[key] = int(n); err != nil && n != 0 {
			return pgerr.New(codes.NumericValueOutOfRange, `value "%s" is out of range for type integer`, value)
		} else if err != nil {
			return pgerr.New(codes.InvalidTextRepresentation, `invalid input syntax for type integer: "%s"`, value)
		}
	case texts[key] != nil:
		const longest = 1<<15 - 1
		if *texts[key] = value; len(value) > longest {
			return pgerr.New(codes.InvalidParameterValue, `value for "%s" is too long`, name)
		}
	case key == "highlightall":
		o.HighlightAll = slices.Contains([]string{"1", "on", "true", "t", "y", "yes"}, strings.ToLower(value))
	default:
		return pgerr.New(codes.InvalidParameterValue, `unrecognized headline parameter: "%s"`, name)
	}
	return nil
}

func (o *HeadlineOptions) check() error {
	var problem string
	switch {
	case o.HighlightAll && (o.MaxFragments == 0 || o.MaxWords > 0):
		return nil
	case o.HighlightAll:
		return pgerr.Unsupported("fragments of no words")
	case o.MinWords >= o.MaxWords:
		problem = "MinWords should be less than MaxWords"
	case o.MinWords <= 0:
		problem = "MinWords should be positive"
	case o.ShortWord < 0:
		problem = "ShortWord should be >= 0"
	case o.MaxFragments < 0:
		problem = "MaxFragments should be >= 0"
	default:
		return nil
	}
	return pgerr.New(codes.InvalidParameterValue, "%s", problem)
}
