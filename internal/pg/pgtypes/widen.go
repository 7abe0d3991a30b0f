package pgtypes

// KeepsValues reports whether every value of one type is the same value in another.
func KeepsValues(from, to Type) bool {
	isText := func(t Type) bool { return t.OID == TextOID || t.OID == VarcharOID }
	switch {
	case from.IsInteger() && to.IsInteger():
		return from.Size() <= to.Size()
	case isText(from) && isText(to):
		return to.Mod == NoMod || from.Mod != NoMod && from.Mod <= to.Mod
	}
	return from.Base().Listed() == to.Base().Listed() && from.Mod == to.Mod
}
