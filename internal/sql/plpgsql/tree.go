// Package plpgsql reads the body of a PL/pgSQL routine into a tree. Postgres's own scanner splits it into tokens, and its
// parser reads every expression and query. The library's PL/pgSQL parser is of no use for running code: it has no catalog,
// so it rejects the fields of a %ROWTYPE variable, and its output leaves out aliases and the blocks of declarations.
package plpgsql

import (
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// Function is a parsed body. It is immutable.
type Function struct {
	// Variables are by slot. The parameters come first, then Found, then the Signature's Implicit ones.
	Variables []*Variable
	Found     *Variable
	Body      *Block
	// Conflict is nil unless the body sets variable_conflict.
	Conflict *bind.Conflict
	// Shadowing are the names of the declarations that hide others. Scalars are the variables that must not be records.
	Shadowing []string
	Scalars   []*Variable
	// Queries counts the SQL in it, whose IDs are below that.
	Queries int
}

// Variable is a parameter, or a variable that is declared or implied.
type Variable struct {
	Name              string
	Slot              int
	Type              TypeRef
	Constant, NotNull bool
	Default           *SQL
	Cursor            *BoundCursor
	Line              int
}

// TypeRef is a type as it was declared. At most one field is set, and none for a parameter.
type TypeRef struct {
	Fixed pgtypes.Type
	Name  *pg.TypeName
	// Like, Column and RowOf are variable%TYPE, table.column%TYPE and table%ROWTYPE.
	Like          *Target
	Column, RowOf []string
}

// BoundCursor is the query that a cursor was declared with.
type BoundCursor struct {
	Parameters []*Variable
	Query      *SQL
	Options    int32
}

// SQL is a statement, or an expression as the SELECT that computes it.
type SQL struct {
	ID int
	// Text is as it was written.
	Text      string
	Statement *parse.Statement
	Scope     *Scope
}

// Target is a variable, or one field of it.
type Target struct {
	*Variable
	Field string
}

// Statement is one statement, with what error reports say of it.
type Statement struct {
	Line   int
	Name   string
	Action Action
}

// Action is one of the types below.
type Action interface{ action() }

type isAction struct{}

func (isAction) action() {}

// Block is DECLARE ... BEGIN ... EXCEPTION ... END.
type Block struct {
	isAction
	Label    string
	Declared []*Variable
	Body     []Statement
	Handlers []Handler
	// State and Message are SQLSTATE and SQLERRM.
	State, Message *Variable
}

// Handler is one WHEN of an EXCEPTION clause. An empty code is OTHERS.
type Handler struct {
	Codes []codes.Code
	Body  []Statement
}

// Assign is target := value. If subscripts were written, Value yields the whole changed array.
type Assign struct {
	isAction
	Target Target
	// Path has the names of fields within the target.
	Path  []string
	Value *SQL
}

// Choice is IF or CASE.
type Choice struct {
	isAction
	// Operand, if not nil, is computed into Holder, which the conditions read.
	Operand  *SQL
	Holder   *Variable
	Branches []Branch
	// MustMatch is set for a CASE without ELSE.
	MustMatch bool
}

// Branch has no condition if it is ELSE.
type Branch struct {
	Condition *SQL
	Body      []Statement
}

// Loop is LOOP, with at most one of its headings.
type Loop struct {
	isAction
	Label string
	While *SQL
	Range *Range
	Rows  *Source
	// Cursor's query gives the rows.
	Cursor *Open
	// Array is that of FOREACH, which takes slices of that many dimensions.
	Array   *SQL
	Slice   int
	Targets []Target
	Body    []Statement
}

// Range is the bounds of a FOR over integers. Step may be nil.
type Range struct {
	From, To, Step *SQL
	Reverse        bool
}

// Source is a statement: Query, or else the text that Dynamic yields.
type Source struct {
	Query, Dynamic *SQL
	Using          []*SQL
}

// Exit is EXIT or CONTINUE.
type Exit struct {
	isAction
	Continue bool
	Label    string
	When     *SQL
}

// Return is RETURN, RETURN NEXT or RETURN QUERY. Value may be nil.
type Return struct {
	isAction
	Next  bool
	Value *SQL
	Rows  *Source
}

// Raise is RAISE. With nothing but a level it raises the error being handled again.
type Raise struct {
	isAction
	Level     string
	Condition string
	Code      codes.Code
	Format    *string
	Arguments []*SQL
	Options   []RaiseOption
}

// RaiseOption is one item of RAISE's USING.
type RaiseOption struct {
	Name  string
	Value *SQL
}

// Assert is ASSERT. Message may be nil.
type Assert struct {
	isAction
	Condition, Message *SQL
}

// Run is a statement of SQL, PERFORM or EXECUTE.
type Run struct {
	isAction
	Source
	Into            []Target
	Strict, Perform bool
}

// Diagnostics is GET DIAGNOSTICS.
type Diagnostics struct {
	isAction
	Stacked bool
	Targets []Target
	Items   []string
}

// Open is OPEN. Arguments match the parameters of a bound cursor, whose query is then in Source.
type Open struct {
	isAction
	Source
	Cursor    *Variable
	Arguments []*SQL
	Options   int32
}

// Fetch is FETCH, or MOVE if there are no targets. Count, if not nil, takes the place of HowMany.
type Fetch struct {
	isAction
	Cursor    *Variable
	Direction pg.FetchDirection
	HowMany   int64
	Count     *SQL
	Into      []Target
}

// Close is CLOSE.
type Close struct {
	isAction
	Cursor *Variable
}

// EndTransaction is COMMIT or ROLLBACK.
type EndTransaction struct {
	isAction
	Commit, Chain bool
}
