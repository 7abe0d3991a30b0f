package pgsig

import (
	_ "embed"

	"github.com/yoda-proxy/yoda/internal/base/tsv"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// These are of the extensions that have pgtypes.ContribTypes. Types in them have their standard OIDs.
var (
	//go:embed contrib_procs.tsv
	contribProcsTSV string
	//go:embed contrib_operators.tsv
	contribOperatorsTSV string
	//go:embed contrib_casts.tsv
	contribCastsTSV string
)

func (t *tables) addContrib() {
	for row := range tsv.Rows(contribProcsTSV) {
		proc := readProc(row)
		proc.Schema, proc.InExtension = row[14], true
		t.index(proc)
	}
	t.contribOperators = t.readOperators(contribOperatorsTSV)
	for row := range tsv.Rows(contribCastsTSV) {
		t.casts[[2]pgtypes.OID{oidAt(row, 0), oidAt(row, 1)}] = CastOf(row[2], row[3])
	}
}

// ContribProc finds an extension's function, or returns nil.
func ContribProc(extension, name string, args []pgtypes.OID) *Proc {
	return BySignature(signatureOf(extension, name, args))
}

// ContribOperators returns the overloads of an operator in all the extensions.
func ContribOperators(name string) []*Operator { return loaded().contribOperators[name] }

// ContribCasts returns an extension's casts, by their source and target.
func ContribCasts(extension string) map[[2]pgtypes.OID]Cast {
	casts := map[[2]pgtypes.OID]Cast{}
	for row := range tsv.Rows(contribCastsTSV) {
		if row[4] == extension {
			casts[[2]pgtypes.OID{oidAt(row, 0), oidAt(row, 1)}] = CastOf(row[2], row[3])
		}
	}
	return casts
}
