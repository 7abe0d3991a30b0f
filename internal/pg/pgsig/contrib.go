package pgsig

import (
	_ "embed"
	"sync"

	"github.com/yoda-proxy/yoda/internal/base/tsv"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// These are of the Extensions that have types, operators or operator classes. Types in them have their standard OIDs.
var (
	//go:embed contrib_procs.tsv
	contribProcsTSV string
	//go:embed contrib_casts.tsv
	contribCastsTSV string
	//go:embed contrib_operators.tsv
	contribOperatorsTSV string
	//go:embed contrib_opclasses.tsv
	contribOpClassesTSV string
)

func (t *tables) addContrib() {
	for row := range tsv.Rows(contribProcsTSV) {
		proc := readProc(row)
		proc.Schema, proc.InExtension = row[14], true
		t.add(proc)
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

var contribOperators = sync.OnceValue(func() map[qualifiedName][]*Operator {
	operators := map[qualifiedName][]*Operator{}
	for row := range tsv.Rows(contribOperatorsTSV) {
		operator := &Operator{Name: row[0], Left: oidAt(row, 1), Right: oidAt(row, 2), Proc: ByOID(oidAt(row, 3))}
		key := qualifiedName{operator.Proc.Schema, operator.Name}
		operators[key] = append(operators[key], operator)
	}
	return operators
})

// ExtensionOperators returns the overloads that an extension gives an operator.
func ExtensionOperators(extension, name string) []*Operator {
	return contribOperators()[qualifiedName{extension, name}]
}

// OpClass is a row of pg_opclass.
type OpClass struct {
	OID, Method pgtypes.OID
	Name        string
	Input       pgtypes.OID
	Default     bool
}

// ExtensionOpClasses lists an extension's operator classes.
func ExtensionOpClasses(extension string) (classes []OpClass) {
	for row := range tsv.Rows(contribOpClassesTSV) {
		if row[0] == extension {
			classes = append(classes, OpClass{oidAt(row, 1), oidAt(row, 2), row[3], oidAt(row, 4), row.Bool(5)})
		}
	}
	return classes
}
