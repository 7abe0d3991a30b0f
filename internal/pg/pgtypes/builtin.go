package pgtypes

import (
	_ "embed"
	"sync"

	"github.com/yoda-proxy/yoda/internal/base/tsv"
)

// Category is pg_type.typcategory, which steers implicit casts.
type Category byte

// The categories that type resolution treats specially.
const (
	CategoryArray     Category = 'A'
	CategoryComposite Category = 'C'
	CategoryEnum      Category = 'E'
	CategoryPseudo    Category = 'P'
	CategoryString    Category = 'S'
	CategoryUser      Category = 'U'
	CategoryUnknown   Category = 'X'
)

// Info is what pg_type says of a built-in type.
type Info struct {
	OID       OID
	Name      string // as in pg_type: int4
	SQLName   string // as in messages: integer
	Length    int16
	Category  Category
	Preferred bool
	Elem      OID
	Array     OID
}

//go:embed types.tsv
var typesTSV string

type typeIndex struct {
	byOID  map[OID]*Info
	byName map[string]*Info
}

var builtinTypes = sync.OnceValue(func() typeIndex {
	index := typeIndex{byOID: map[OID]*Info{}, byName: map[string]*Info{}}
	for row := range tsv.Rows(typesTSV) {
		info := &Info{
			OID: OID(row.Int(0)), Name: row[1], SQLName: row[2], Length: int16(row.Int(3)),
			Category: Category(row[4][0]), Preferred: row.Bool(5), Elem: OID(row.Int(6)), Array: OID(row.Int(7)),
		}
		index.byOID[info.OID], index.byName[info.Name] = info, info
	}
	for _, contrib := range ContribTypes {
		for _, info := range contrib.infos() {
			index.byOID[info.OID] = info
		}
	}
	return index
})

// Builtin finds a built-in type by OID, or one of ContribTypes by its standard OID.
func Builtin(oid OID) (*Info, bool) {
	info, found := builtinTypes().byOID[oid]
	return info, found
}

// BuiltinNamed finds a built-in type by its pg_type name.
func BuiltinNamed(name string) (*Info, bool) {
	info, found := builtinTypes().byName[name]
	return info, found
}

// Category returns t's category, and whether t is that category's preferred type.
func (t Type) Category() (category Category, preferred bool) {
	if info, known := Builtin(t.Standard()); known && (t.Def == nil || t.Def.RowType == 0) {
		return info.Category, info.Preferred
	}
	switch {
	case t.IsArray():
		return CategoryArray, false
	case t.IsEnum():
		return CategoryEnum, false
	case t.IsRow():
		return CategoryComposite, false
	}
	return CategoryUser, false
}

// Size is the type's fixed length as RowDescription reports it, or -1.
func (t Type) Size() int16 {
	if info, known := Builtin(t.OID); known {
		return info.Length
	}
	if t.IsEnum() {
		return 4
	}
	return -1
}

// String names the type as Postgres's messages do, without its modifier.
func (t Type) String() string {
	if info, known := Builtin(t.Listed()); known {
		return info.SQLName
	}
	switch def := t.Named(); {
	case def == nil:
		return "???"
	case t.IsArray() && !t.IsDomain():
		return def.Name + "[]"
	}
	return t.Named().Name
}
