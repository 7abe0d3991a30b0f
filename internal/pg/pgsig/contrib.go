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
	//go:embed contrib_casts.tsv
	contribCastsTSV string
)

func (t *tables) addContrib() {
	for row := range tsv.Rows(contribProcsTSV) {
		proc := readProc(row)
		proc.Schema, proc.InExtension = row[14], true
		t.index(proc)
	}
	for row := range tsv.Rows(contribCastsTSV) {
		t.casts[[2]pgtypes.OID{oidAt(row, 0), oidAt(row, 1)}] = CastOf(row[2], row[3])
	}
}

// ContribProc finds an extension's function, or returns nil.
func ContribProc(extension, name string, args []pgtypes.OID) *Proc {
	return BySignature(signatureOf(extension, name, args))
}

// comparisonSuffixes end the names of the functions behind a type's comparisons.
var comparisonSuffixes = map[string]string{"=": "_eq", "<>": "_ne", "<": "_lt", "<=": "_le", ">": "_gt", ">=": "_ge"}

// ContribOperator returns the operator that applies an extension's function. Comparisons are bound by their symbols,
// so it returns nil for one that has another function than its type's own.
func ContribOperator(name string, left, right pgtypes.OID, proc *Proc) *Operator {
	if suffix, compares := comparisonSuffixes[name]; compares && proc.Name != pgtypes.Of(left).String()+suffix {
		return nil
	}
	return &Operator{Name: name, Left: left, Right: right, Proc: proc}
}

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
