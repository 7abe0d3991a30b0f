package ltree

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Query is an lquery.
type Query []item

// item matches from least to most labels in a row. Without variants it is the star, which matches any.
type item struct {
	variants    []variant
	negated     bool
	counted     bool
	least, most int
}

type variant struct {
	label                    string
	byWords, anyCase, prefix bool
}

// ParseQuery reads an lquery as that major version of Postgres does.
func ParseQuery(text string, version int) (Query, error) {
	s := newScanner("lquery", text, version)
	var q Query
	for more := true; more; more = s.accept('.') {
		q = append(q, s.item())
	}
	return q, s.finish()
}

func (s *scanner) item() item {
	it := item{most: MaxLevels}
	if !s.accept('*') {
		it = item{negated: s.accept('!'), least: 1, most: 1}
		for more := true; more; more = s.accept('|') {
			v := variant{label: s.label()}
			flags := s.span(func(c byte) bool { return c == '%' || c == '@' || c == '*' })
			v.byWords, v.anyCase, v.prefix = strings.Contains(flags, "%"), strings.Contains(flags, "@"), strings.Contains(flags, "*")
			it.variants = append(it.variants, v)
		}
	}
	if it.counted = s.accept('{'); !it.counted {
		return it
	}
	if s.peek() == '}' {
		s.unexpected()
	}
	it.least = s.count(0)
	if it.most = it.least; s.accept(',') {
		it.most = s.count(MaxLevels)
	}
	if it.least > it.most {
		s.fail(pgerr.New(codes.Syntax, "lquery syntax error").WithDetail("Low limit (%d) is greater than high limit (%d).", it.least, it.most))
	}
	if !s.accept('}') {
		s.unexpected()
	}
	return it
}

func (s *scanner) count(missing int) int {
	digits := s.span(isDigit)
	if digits == "" {
		return missing
	}
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		s.fail(pgerr.Unsupported("so large a count in an lquery"))
	} else if n > MaxLevels {
		s.fail(pgerr.New(codes.ProgramLimitExceeded, "lquery syntax error").WithDetail("Limit (%d) exceeds the maximum allowed (%d).", n, MaxLevels))
	}
	return int(n)
}

func onlyIf(wanted bool, text string) string {
	if wanted {
		return text
	}
	return ""
}

// String is the query as Postgres prints it.
func (q Query) String() string {
	items := make([]string, len(q))
	for i, it := range q {
		variants := make([]string, len(it.variants))
		for j, v := range it.variants {
			variants[j] = v.label + onlyIf(v.byWords, "%") + onlyIf(v.anyCase, "@") + onlyIf(v.prefix, "*")
		}
		isStar := len(variants) == 0
		items[i] = onlyIf(it.negated, "!") + onlyIf(isStar, "*") + strings.Join(variants, "|")
		switch {
		case !it.counted || isStar && it.least == 0 && it.most == MaxLevels:
		case it.least == it.most:
			items[i] += fmt.Sprintf("{%d}", it.least)
		default:
			items[i] += "{" + onlyIf(it.least > 0, strconv.Itoa(it.least)) + "," + onlyIf(it.most < MaxLevels, strconv.Itoa(it.most)) + "}"
		}
	}
	return strings.Join(items, ".")
}

// Matches reports whether all of a path fits the query.
func (q Query) Matches(path string) (bool, error) {
	labels := Labels(path)
	// reached tells after how many labels the items so far can end.
	reached := make([]bool, len(labels)+1)
	reached[0] = true
	for _, it := range q {
		if !isASCII(path) && slices.ContainsFunc(it.variants, func(v variant) bool { return v.anyCase }) {
			return false, pgerr.Unsupported("ignoring the case of labels beyond ASCII")
		}
		next := make([]bool, len(reached))
		for start, isReached := range reached {
			for end := start; isReached && end-start <= it.most; end++ {
				next[end] = next[end] || end-start >= it.least
				isReached = end < len(labels) && it.matches(labels[end])
			}
		}
		reached = next
	}
	return reached[len(labels)], nil
}

func (it item) matches(label string) bool {
	return len(it.variants) == 0 || slices.ContainsFunc(it.variants, func(v variant) bool { return v.matches(label) }) != it.negated
}

func (v variant) matches(label string) bool {
	wanted := v.label
	if v.anyCase {
		wanted, label = strings.ToLower(wanted), strings.ToLower(label)
	}
	fits := func(wanted, found string) bool {
		return found == wanted || v.prefix && strings.HasPrefix(found, wanted)
	}
	if !v.byWords {
		return fits(wanted, label)
	}
	words := strings.Split(label, "_")
	for part := range strings.SplitSeq(wanted, "_") {
		if part != "" && !slices.ContainsFunc(words, func(word string) bool { return fits(part, word) }) {
			return false
		}
	}
	return true
}
