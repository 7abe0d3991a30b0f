package emit

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
)

// A rule under a mistyped signature would never apply, and only cost speed.
func TestRulesNameFunctions(t *testing.T) {
	for _, family := range []map[string]rule{membershipFunctions(), enclosureFunctions(), regexFunctions(), floatFunctions(), decimalFunctions(), textFunctions()} {
		for signature := range family {
			if pgsig.BySignature(signature) == nil {
				t.Errorf("there is no function %s", signature)
			}
		}
	}
}
