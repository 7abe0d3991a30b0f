package emit

import "strconv"

// dialect is how the engines differ.
type dialect struct {
	name string

	// typed engines have Postgres's integer, float and time types, a DECIMAL, and many exact functions of them.
	typed bool
	// threaded engines call Go on threads of their own, where the session is out of reach.
	threaded bool
	// hostsGo engines take aggregates and table-valued functions written in Go. Others exchange lists with Go.
	hostsGo bool
	// flattens engines copy a subquery's expressions to wherever they are read, volatile or not.
	flattens bool
	// reordersFilters engines test the terms of a WHERE in any order.
	reordersFilters bool
	// decorrelates engines turn a correlated subquery into a join on the distinct values that it reads.
	decorrelates bool
	// countsScalarRows engines fail when a scalar subquery has a second row.
	countsScalarRows bool
	// rowIn engines give (a, b) IN (SELECT ...) its right NULLs.
	rowIn                      bool
	lateralJoins, groupingSets bool

	// freeJoin is a join without a condition, in an order that the engine picks.
	freeJoin string
	// anyValue is the aggregate that picks a value from its group. SQLite needs none.
	anyValue string
	// noLimit is the LIMIT that lets every row pass.
	noLimit int64
	// namedValues is a query of the VALUES list $1, given a spare name $2 and a list of column names $3.
	namedValues string
	functions   map[string]rule
}

var sqliteDialect = dialect{
	name: "SQLite", hostsGo: true, flattens: true, rowIn: true,
	freeJoin: " JOIN ", noLimit: -1,
	namedValues: "WITH $2 $3 AS NOT MATERIALIZED ($1) SELECT * FROM $2",
	functions:   sharedFunctions(),
}

var duckDialect = dialect{
	name: "the mirror", typed: true, threaded: true, reordersFilters: true, countsScalarRows: true,
	decorrelates: true, lateralJoins: true, groupingSets: true,
	freeJoin: " CROSS JOIN ", anyValue: "any_value", noLimit: 1 << 61,
	namedValues: "SELECT * FROM ($1) AS $2 $3",
	functions:   duckFunctions(),
}

// The functions that SQLite must have for the printed SQL to run. The first argument of each names its site.
const (
	// AggregateFunction calls Site.Aggregate.
	AggregateFunction = "yoda_aggregate"
	// RecipeFunction calls the site that ParseRecipe makes of its first argument. Indexes name it, so it must not change.
	RecipeFunction = "yoda_recipe"
)

// RowsWidths are the numbers of columns for which there must be a RowsFunction.
var RowsWidths = []int{8, 64, 1700}

// RowsFunction names the table-valued function with that many columns, which calls Site.Rows or reads Site.Written.
func RowsFunction(width int) string { return "yoda_rows" + strconv.Itoa(width) }

// MaxCollations is how many of them SQLite must have.
const MaxCollations = 16

// Collation names the one that compares values of a type among Statement.Collations.
func Collation(position int) string { return "yoda_collation" + strconv.Itoa(position) }

const (
	// maxRowsArgs is the most arguments that a RowsFunction takes after its site.
	maxRowsArgs = 15
	// maxParameters stays under SQLite's limit on them.
	maxParameters = 30_000
	// maxArms stays under SQLite's limit on the terms of a compound SELECT.
	maxArms = 250
	// giveUp fails a Fast statement on a value that only a Careful one handles.
	giveUp = "error('out of the range of the fast form')"
)
