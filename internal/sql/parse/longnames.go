package parse

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// CutNames returns Postgres's notice for each name in a script that is too long.
func CutNames(sql string) (notices []*pgerr.Error) {
	if !mayHaveLongName(sql) {
		return nil
	}
	scanned, _ := pg.Scan(sql) // The parser reports what is wrong with it.
	for _, token := range scanned.GetTokens() {
		if token.Token != pg.Token_IDENT {
			continue
		}
		name := sql[token.Start:token.End]
		if name[0] == '"' {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		} else if len(name) > pgtypes.MaxNameLength {
			name = strings.Map(pgtypes.LowerASCII, name)
		}
		if len(name) > pgtypes.MaxNameLength {
			notices = append(notices, pgerr.Notice(codes.NameTooLong, `identifier "%s" will be truncated to "%s"`, name, pgtypes.TruncateName(name)))
		}
	}
	return notices
}

// mayHaveLongName saves the scan for most scripts. It takes quotes to come in pairs.
func mayHaveLongName(sql string) bool {
	run, quoted := 0, false
	for i := 0; i < len(sql); i++ {
		switch c := sql[i]; {
		case c == '\'' && !quoted:
			run, i = 0, i+1+max(strings.IndexByte(sql[i+1:], c), 0)
		case c == '"':
			quoted = !quoted
		case quoted || c >= 0x80 || c == '_' || c == '$' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z':
			if run++; run > pgtypes.MaxNameLength {
				return true
			}
		default:
			run = 0
		}
	}
	return false
}
