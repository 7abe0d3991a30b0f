package pgerr

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/base/tsv"
)

//go:generate ./generate.sh

//go:embed conditions.tsv
var conditionsTSV string

var conditions = sync.OnceValue(func() map[string][]codes.Code {
	named := map[string][]codes.Code{}
	for row := range tsv.Rows(conditionsTSV) {
		named[row[0]] = append(named[row[0]], codes.Code(row[1]))
	}
	return named
})

// Condition returns the SQLSTATEs that a name such as unique_violation stands for. A few names have two.
func Condition(name string) ([]codes.Code, error) {
	if named := conditions()[name]; named != nil {
		return named, nil
	}
	return nil, New(codes.UndefinedObject, `unrecognized exception condition "%s"`, name)
}

// IsCode reports whether a text has the form of a SQLSTATE.
func IsCode(text string) bool {
	return len(text) == 5 && strings.Trim(text, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}
