// Package pgsig holds the signatures of Postgres's functions, operators and casts, generated from a real server.
package pgsig

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/yoda-proxy/yoda/internal/base/tsv"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

//go:generate ./generate.sh

// ProcKind is pg_proc.prokind.
type ProcKind byte

// The kinds of function.
const (
	Function  ProcKind = 'f'
	Aggregate ProcKind = 'a'
	Window    ProcKind = 'w'
	Procedure ProcKind = 'p'
)

// Volatility is pg_proc.provolatile.
type Volatility byte

// The volatility classes.
const (
	Immutable Volatility = 'i'
	Stable    Volatility = 's'
	Volatile  Volatility = 'v'
)

// Proc is one function's signature.
type Proc struct {
	OID    pgtypes.OID
	Schema string
	Name   string
	// InExtension is set if Schema is the name of an Extension, or of one that has pgtypes.ContribTypes.
	InExtension bool
	// UserDefined is set for a routine of the session's catalog, which the session runs.
	UserDefined bool
	// Signature is the key of the implementation, in pg_type's names: "lpad(text,int4,text)".
	// A function outside pg_catalog has its schema in front.
	Signature  string
	Args       []pgtypes.OID
	ArgNames   []string
	Defaults   string // the last arguments' default expressions, separated by commas
	Variadic   pgtypes.OID
	Result     pgtypes.OID
	Outputs    []pgtypes.Field // OUT parameters
	Kind       ProcKind
	Volatility Volatility
	Strict     bool
	ReturnsSet bool
	// An OrderedSet aggregate takes DirectArgs arguments before WITHIN GROUP.
	OrderedSet bool
	DirectArgs int
}

// Operator is one operator's signature. A prefix operator has no Left.
type Operator struct {
	Name        string
	Left, Right pgtypes.OID
	Proc        *Proc
}

// CastContext says where a cast may be applied; each allows those before it.
type CastContext uint8

// The cast contexts.
const (
	Implicit CastContext = iota
	Assignment
	Explicit
)

// Cast is one row of pg_cast.
type Cast struct {
	Context CastContext
	// Binary casts only relabel the value.
	Binary bool
}

var (
	//go:embed procs.tsv
	procsTSV string
	//go:embed operators.tsv
	operatorsTSV string
	//go:embed casts.tsv
	castsTSV string
)

type qualifiedName struct{ schema, name string }

type tables struct {
	procs       map[qualifiedName][]*Proc
	bySignature map[string]*Proc
	byOID       map[pgtypes.OID]*Proc
	operators   map[string][]*Operator
	casts       map[[2]pgtypes.OID]Cast
}

var loaded = sync.OnceValue(func() *tables {
	t := &tables{
		procs: map[qualifiedName][]*Proc{}, bySignature: map[string]*Proc{}, byOID: map[pgtypes.OID]*Proc{},
		operators: map[string][]*Operator{}, casts: map[[2]pgtypes.OID]Cast{},
	}
	for row := range tsv.Rows(procsTSV) {
		t.add(readProc(row))
	}
	for _, proc := range extraProcs() {
		t.add(proc)
	}
	t.addContrib()
	for row := range tsv.Rows(operatorsTSV) {
		if proc, found := t.byOID[oidAt(row, 3)]; found {
			t.operators[row[0]] = append(t.operators[row[0]], &Operator{row[0], oidAt(row, 1), oidAt(row, 2), proc})
		}
	}
	for row := range tsv.Rows(castsTSV) {
		t.casts[[2]pgtypes.OID{oidAt(row, 0), oidAt(row, 1)}] = CastOf(row[2], row[3])
	}
	return t
})

// CastOf reads pg_cast's castcontext and castmethod.
func CastOf(context, method string) Cast {
	return Cast{Context: CastContext(strings.Index("iae", context)), Binary: method == "b"}
}

func oidAt(row tsv.Row, field int) pgtypes.OID { return pgtypes.OID(row.Int(field)) }

func readProc(row tsv.Row) *Proc {
	proc := &Proc{
		OID: oidAt(row, 0), Schema: "pg_catalog", Name: row[1], Result: oidAt(row, 3), Kind: ProcKind(row[4][0]),
		Strict: row.Bool(5), Volatility: Volatility(row[6][0]), ReturnsSet: row.Bool(7), Variadic: oidAt(row, 8),
		OrderedSet: row[9] != "n", DirectArgs: row.Int(10), ArgNames: row.List(11), Defaults: row[13],
	}
	args := row.List(2)
	for i := range args {
		proc.Args = append(proc.Args, oidAt(args, i))
	}
	outputs := row.List(12)
	for i := 0; i < len(outputs); i += 2 {
		proc.Outputs = append(proc.Outputs, pgtypes.Field{Name: outputs[i], Type: pgtypes.Of(oidAt(outputs, i+1))})
	}
	return proc
}

func signatureOf(schema, name string, args []pgtypes.OID) string {
	names := make([]string, len(args))
	for i, oid := range args {
		if info, known := pgtypes.Builtin(oid); known {
			names[i] = info.Name
		}
	}
	if schema != "pg_catalog" {
		name = schema + "." + name
	}
	return name + "(" + strings.Join(names, ",") + ")"
}

func (t *tables) add(proc *Proc) {
	key := qualifiedName{proc.Schema, proc.Name}
	t.procs[key] = append(t.procs[key], proc)
	t.index(proc)
}

// index makes a function known to all but a lookup by name.
func (t *tables) index(proc *Proc) {
	proc.Signature = signatureOf(proc.Schema, proc.Name, proc.Args)
	t.bySignature[proc.Signature], t.byOID[proc.OID] = proc, proc
}

// Procs returns the overloads of a function.
func Procs(schema, name string) []*Proc { return loaded().procs[qualifiedName{schema, name}] }

// BySignature finds a function by its Signature, or returns nil.
func BySignature(signature string) *Proc { return loaded().bySignature[signature] }

// ByOID finds a function by its OID, or returns nil.
func ByOID(oid pgtypes.OID) *Proc { return loaded().byOID[oid] }

// Operators returns the overloads of an operator.
func Operators(name string) []*Operator { return loaded().operators[name] }

// FindCast looks a pair of types up in pg_cast, by their standard OIDs.
func FindCast(from, to pgtypes.OID) (Cast, bool) {
	cast, found := loaded().casts[[2]pgtypes.OID{from, to}]
	return cast, found
}
