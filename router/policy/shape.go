package policy

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

const maxShapeLength = 2_000

// Shape returns a statement's text without its comments, and with a question mark for each value or list of values.
func Shape(sql string) string {
	scanned, err := pg.Scan(sql)
	if err != nil {
		return "?"
	}
	var shape []byte
	end := int32(0)
	for _, token := range scanned.Tokens {
		text := "?"
		switch token.Token {
		case pg.Token_SQL_COMMENT, pg.Token_C_COMMENT:
			continue
		case pg.Token_SCONST, pg.Token_USCONST, pg.Token_BCONST, pg.Token_XCONST, pg.Token_ICONST, pg.Token_FCONST, pg.Token_PARAM:
			if before := len(shape) - len("?,"); before >= 0 && string(shape[before:]) == "?," {
				shape, end = shape[:before+1], token.End
				continue
			}
		default:
			text = sql[token.Start:max(token.Start, token.End)]
		}
		if token.Start > end && len(shape) > 0 {
			shape = append(shape, ' ')
		}
		if shape, end = append(shape, text...), token.End; len(shape) > maxShapeLength {
			return strings.ToValidUTF8(string(shape[:maxShapeLength]), "") + "..."
		}
	}
	return string(shape)
}
