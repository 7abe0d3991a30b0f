package pgtypes

// The types of the extensions that come with Postgres have other OIDs in each database. Signatures and code know them
// by these standard ones, and their arrays by the next number. See Def.Standard.
const (
	CitextOID OID = 16000 + 2*iota
	HstoreOID
	LtreeOID
	LqueryOID
	LtxtqueryOID
	// collatedOID is the standard OID of every type that Collated makes.
	collatedOID
)

// ContribType is one of those types.
type ContribType struct {
	Standard        OID
	Extension, Name string
	category        Category
}

// ContribTypes lists them all. Values of ltxtquery are only stored.
var ContribTypes = []ContribType{
	{CitextOID, "citext", "citext", CategoryString},
	{HstoreOID, "hstore", "hstore", CategoryUser},
	{LtreeOID, "ltree", "ltree", CategoryUser},
	{LqueryOID, "ltree", "lquery", CategoryUser},
	{LtxtqueryOID, "ltree", "ltxtquery", CategoryUser},
}

func (c ContribType) infos() []*Info {
	return []*Info{
		{OID: c.Standard, Name: c.Name, SQLName: c.Name, Length: -1, Category: c.category, Array: c.Standard + 1},
		{OID: c.Standard + 1, Name: "_" + c.Name, SQLName: c.Name + "[]", Length: -1, Category: CategoryArray, Elem: c.Standard},
	}
}

// Standard returns the OID by which signatures know t.
func (t Type) Standard() OID {
	switch {
	case t.Def == nil || t.Def.Standard == 0:
		return t.OID
	case t.OID == t.Def.ArrayOID:
		return t.Def.Standard + 1
	}
	return t.Def.Standard
}

// IsContrib reports whether t, or its element, is one of ContribTypes.
func (t Type) IsContrib() bool { return t.Standard() >= CitextOID && t.Standard() < collatedOID }

// IsCitext reports whether t is citext.
func (t Type) IsCitext() bool { return t.Standard() == CitextOID }

// standardCodecs are by Def.Standard.
var standardCodecs = map[OID]*codec{}

func init() {
	standardCodecs[CitextOID] = &codec{parse: parseString, format: formatVerbatim, decode: decodeString, encode: encodeVerbatim, key: citextKey}
}

// citextKey takes case from the database's locale, whatever the collation that orders the text.
func citextKey(dst []byte, env *Env, t Type, v Value) []byte {
	return appendStringKey(dst, env, t.Casing().Lower(v.text))
}
