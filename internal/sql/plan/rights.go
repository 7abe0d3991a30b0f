package plan

import (
	"fmt"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Rights is what a statement's meaning rests on beside its relations. It is filled in only if it was bound for a role.
type Rights struct {
	Accesses []Access
	// Denied is the error for a privilege that is lacking among a server's own roles. As in Postgres, it is for when the statement runs.
	Denied error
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

// WritePolicies are the conditions that a write's rows must meet, or else it fails. They read the write's Row.
type WritePolicies struct {
	// Inserted and Updated are for new rows.
	Inserted, Updated []PolicyCheck
	// Replaced and Deleted are for the existing rows that ON CONFLICT or MERGE has come to.
	Replaced, Deleted []PolicyCheck
	// ReplacedFirst has Replaced tested before the condition of ON CONFLICT, whose failure might give a hidden row away.
	ReplacedFirst bool
}

// PolicyCheck is one of them.
type PolicyCheck struct {
	Test      Expr
	Violation error
}
