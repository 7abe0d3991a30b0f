package local

import (
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Clients that inline their values send a new text for every key, and parsing, binding and compiling it costs
// many times what running it does. So a short statement's integer literals become parameters of a cached template.
const (
	maxTemplateLength = 1 << 10
	// maxTemplateDigits keeps a literal within integer's range, so that its type does not depend on its value.
	maxTemplateDigits = 9
)

var (
	templateVerbs = []string{"select", "insert", "update", "delete"}
	// In the clauses that these words begin, an integer may be a position, or be matched with another expression.
	literalClauses = []string{"by", "distinct", "conflict", "over"}
)

// liftIntegers replaces sql's integer literals by parameters. It returns no values unless that surely keeps the
// meaning, or else makes the text fail to parse or bind.
func liftIntegers(sql string) (template string, values []pgtypes.Value) {
	if len(sql) > maxTemplateLength || strings.ContainsAny(sql, `\$`) || strings.Contains(sql, "--") || strings.Contains(sql, "/*") {
		return "", nil
	}
	lifted := make([]byte, 0, len(sql)+8)
	for rest, words := sql, 0; rest != ""; {
		token := rest[:tokenLength(rest)]
		rest = rest[len(token):]
		if isWordByte(token[0]) {
			if words++; !allowsTemplate(token, words) {
				return "", nil
			}
		}
		if len(token) > maxTemplateDigits || strings.Trim(token, "0123456789") != "" {
			lifted = append(lifted, token...)
			continue
		}
		number, _ := strconv.ParseInt(token, 10, 64)
		values = append(values, pgtypes.IntValue(number))
		lifted = strconv.AppendInt(append(lifted, '$'), int64(len(values)), 10)
	}
	return string(lifted), values
}

func allowsTemplate(word string, position int) bool {
	is := func(keyword string) bool { return len(word) == len(keyword) && strings.EqualFold(word, keyword) }
	if position == 1 {
		return slices.ContainsFunc(templateVerbs, is)
	}
	return !slices.ContainsFunc(literalClauses, is)
}

// isWordByte reports whether c can be part of a name, a keyword or a number.
func isWordByte(c byte) bool {
	return c == '_' || c == '.' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// tokenLength measures the word, the number, the quoted text or the single byte that text starts with.
func tokenLength(text string) int {
	if quote := text[0]; quote == '\'' || quote == '"' {
		if closing := strings.IndexByte(text[1:], quote); closing >= 0 {
			return closing + 2
		}
		return len(text)
	}
	end := 0
	for end < len(text) && isWordByte(text[end]) {
		end++
	}
	return max(end, 1)
}

// template returns the statement of which sql is an instance, bound, and the values that make it so; or nil.
func (s *session) template(sql string) (*prepared, []pgtypes.Value) {
	text, values := liftIntegers(sql)
	if values == nil || s.tx.state == txFailed {
		return nil, nil
	}
	statements, err := s.parseScript(text)
	if err != nil || len(statements) != 1 || statements[0].query != statements[0].Node {
		return nil, nil
	}
	// Any fault is left for the client's own text to show, with its own positions.
	p, err := s.prepare(statements[0], slices.Repeat([]pgtypes.OID{pgtypes.Int4OID}, len(values)))
	if err != nil {
		return nil, nil
	}
	return p, values
}
