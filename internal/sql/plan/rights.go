package plan

import (
	"fmt"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Rights is what a statement's meaning rests on beside its relations. It is filled in only if it was bound for a role.
type Rights struct {
	Accesses []Access
	// Readers are the roles for which row security was looked into, and Secured the tables.
	Readers, Secured []pgtypes.OID
	// HidesRows is set if policies or a security barrier apply.
	HidesRows bool

	// Functions are the users' functions whose bodies are in the tree.
	Functions []*catalog.Routine
	// Asked are those that the source must call. The tree reads their values as settings.
	Asked []*catalog.Routine
	// FunctionNames are the names that were called and that some function of the catalog has.
	FunctionNames []string
	// Overloaded is set if a call had such a function and another to choose from.
	Overloaded bool
}

// SettingOf names the setting for one of Rights.Asked.
func SettingOf(f *catalog.Routine) string { return fmt.Sprint("yoda_proxy.function_", f.OID) }

// Access is one mention of a table or view: in the statement, or in a view, policy or function that it uses.
type Access struct {
	Relation *catalog.Relation
	// Owner is that of the view with whose rights it is read, or zero for the caller's.
	Owner pgtypes.OID
	// Only is set by the word ONLY.
	Only bool
	// InPolicy and InFunction are set if the way to it leads through one.
	InPolicy, InFunction bool
}
