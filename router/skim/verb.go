package skim

// Verb is the kind of a statement, as its first word tells it.
type Verb uint8

// Up to Cursor, a statement starts no query and changes no data.
const (
	None Verb = iota
	Transaction
	Set
	Show
	Listen
	Lock
	Forget
	Cursor

	Read
	Declare
	Copy
	Explain
	Prepare
	Execute
	Write
	Alter
	Code
	Other
)

var verbs = map[string]Verb{
	"begin": Transaction, "start": Transaction, "commit": Transaction, "end": Transaction,
	"rollback": Transaction, "abort": Transaction, "savepoint": Transaction, "release": Transaction,
	"set": Set, "reset": Set, "show": Show, "listen": Listen, "unlisten": Listen, "notify": Listen,
	"lock": Lock, "deallocate": Forget, "discard": Forget, "fetch": Cursor, "move": Cursor, "close": Cursor,
	"select": Read, "with": Read, "values": Read, "table": Read, "declare": Declare, "copy": Copy,
	"explain": Explain, "prepare": Prepare, "execute": Execute,
	"insert": Write, "update": Write, "delete": Write, "merge": Write,
	"alter": Alter, "drop": Alter, "do": Code, "call": Code,
}

func verbOf(word []byte) Verb {
	if verb, known := verbs[string(word)]; known {
		return verb
	}
	return Other
}

// IsControl reports whether the statement runs the same whatever yoda's settings are.
func (v Verb) IsControl() bool { return v <= Cursor }
