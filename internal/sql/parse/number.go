package parse

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// mayHaveLaterNumber looks for what is in every number that Postgres reads only from version 16 on: 0x10, 1_000.
func mayHaveLaterNumber(text string) bool {
	for i := 1; i < len(text); i++ {
		if digit := text[i-1]; digit-'0' <= 9 && (text[i] == '_' || digit == '0' && strings.IndexByte("xXoObB", text[i]) >= 0) {
			return true
		}
	}
	return false
}

// RefuseLaterNumbers fails as Postgres 15 does on the numbers that the parser, which is a later version's, accepts.
func RefuseLaterNumbers(sql string) error {
	if !mayHaveLaterNumber(sql) {
		return nil
	}
	scanned, err := pg.Scan(sql)
	if err != nil {
		return syntaxError(sql, err)
	}
	for _, token := range scanned.Tokens {
		if text := sql[token.Start:token.End]; (token.Token == pg.Token_ICONST || token.Token == pg.Token_FCONST) && mayHaveLaterNumber(text) {
			return pgerr.New(codes.Syntax, `trailing junk after numeric literal at or near "%s"`, text)
		}
	}
	return nil
}
