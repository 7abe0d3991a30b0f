package pgfunc

import "github.com/yoda-proxy/yoda/internal/pg/pgsig"

var ownOnly = map[string]bool{}

// RegisterOwnScalar adds a function that is OwnOnly.
func RegisterOwnScalar(signature string, f Scalar) { RegisterScalar(MarkOwn(signature), f) }

// MarkOwn makes a function OwnOnly, and returns its signature.
func MarkOwn(signature string) string {
	ownOnly[signature] = true
	return signature
}

// OwnOnly reports whether proc is computed only where the catalog is our own. In front of Postgres it is left to that
// server, whose dictionaries, extensions or build may differ.
func OwnOnly(proc *pgsig.Proc) bool { return ownOnly[proc.Signature] }
