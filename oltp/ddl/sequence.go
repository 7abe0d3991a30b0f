package ddl

import (
	"math"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// sequenceClauses are the options of one statement, by name.
type sequenceClauses map[string]*pg.DefElem

func readSequenceClauses(nodes []*pg.Node) (sequenceClauses, error) {
	given := sequenceClauses{}
	for _, node := range nodes {
		option := node.GetDefElem()
		if given[option.Defname] != nil {
			return nil, pgerr.New(codes.Syntax, "conflicting or redundant options").At(option.Location)
		}
		given[option.Defname] = option
	}
	return given, nil
}

// read stores an option's number, or fallback if it was given without one, as in NO MAXVALUE.
func (given sequenceClauses) read(name string, into *int64, fallback int64) error {
	switch option := given[name]; {
	case option == nil:
	case option.Arg == nil:
		*into = fallback
	default:
		value, err := pgtypes.Parse(pgtypes.Canonical, pgtypes.Int8, optionText(option))
		*into = value.Int()
		return err
	}
	return nil
}

func integerRange(t pgtypes.OID) (least, greatest int64) {
	switch t {
	case pgtypes.Int2OID:
		return math.MinInt16, math.MaxInt16
	case pgtypes.Int4OID:
		return math.MinInt32, math.MaxInt32
	}
	return math.MinInt64, math.MaxInt64
}

// retypeSequence changes a sequence's type. Bounds that were the old type's limits become the new one's.
func retypeSequence(s *catalog.SequenceOptions, t pgtypes.OID) {
	oldLeast, oldGreatest := integerRange(s.Type)
	least, greatest := integerRange(t)
	if s.Min == oldLeast {
		s.Min = least
	}
	if s.Max == oldGreatest {
		s.Max = greatest
	}
	s.Type = t
}

// configureSequence applies options, and returns the position that the sequence must restart at, if it must.
func (r *runner) configureSequence(s *catalog.SequenceOptions, given sequenceClauses, isNew bool) (restart *int64, err error) {
	if as := given["as"]; as != nil {
		t, err := r.binder().Type(as.Arg.GetTypeName())
		if err != nil {
			return nil, err
		}
		if !t.IsInteger() {
			return nil, pgerr.New(codes.InvalidParameterValue, "sequence type must be smallint, integer, or bigint")
		}
		retypeSequence(s, t.OID)
	}
	if isNew {
		for _, name := range []string{"increment", "minvalue", "maxvalue", "start", "cache", "restart"} {
			if given[name] == nil {
				given[name] = &pg.DefElem{}
			}
		}
	}
	if cycle := given["cycle"]; cycle != nil {
		s.Cycle = cycle.Arg.GetBoolean().GetBoolval()
	}
	if err := readSequenceNumbers(s, given); err != nil {
		return nil, err
	}
	if err := checkSequence(s); err != nil || given["restart"] == nil {
		return nil, err
	}
	restart = new(int64)
	if err := given.read("restart", restart, s.Start); err != nil {
		return nil, err
	}
	return restart, checkWithinBounds(s, "RESTART", *restart)
}

func readSequenceNumbers(s *catalog.SequenceOptions, given sequenceClauses) error {
	if err := given.read("increment", &s.Increment, 1); err != nil {
		return err
	}
	least, greatest := integerRange(s.Type)
	first := &s.Min
	if s.Increment > 0 {
		least = 1
	} else {
		greatest, first = -1, &s.Max
	}
	if err := given.read("maxvalue", &s.Max, greatest); err != nil {
		return err
	}
	if err := given.read("minvalue", &s.Min, least); err != nil {
		return err
	}
	if err := given.read("start", &s.Start, *first); err != nil {
		return err
	}
	return given.read("cache", &s.Cache, 1)
}

func checkSequence(s *catalog.SequenceOptions) error {
	least, greatest := integerRange(s.Type)
	switch {
	case s.Increment == 0:
		return pgerr.New(codes.InvalidParameterValue, "INCREMENT must not be zero")
	case s.Max < least || s.Max > greatest:
		return pgerr.New(codes.InvalidParameterValue, "MAXVALUE (%d) is out of range for sequence data type %s", s.Max, pgtypes.Of(s.Type))
	case s.Min < least || s.Min > greatest:
		return pgerr.New(codes.InvalidParameterValue, "MINVALUE (%d) is out of range for sequence data type %s", s.Min, pgtypes.Of(s.Type))
	case s.Min >= s.Max:
		return pgerr.New(codes.InvalidParameterValue, "MINVALUE (%d) must be less than MAXVALUE (%d)", s.Min, s.Max)
	case s.Cache <= 0:
		return pgerr.New(codes.InvalidParameterValue, "CACHE (%d) must be greater than zero", s.Cache)
	}
	return checkWithinBounds(s, "START", s.Start)
}

func checkWithinBounds(s *catalog.SequenceOptions, what string, value int64) error {
	switch {
	case value < s.Min:
		return pgerr.New(codes.InvalidParameterValue, "%s value (%d) cannot be less than MINVALUE (%d)", what, value, s.Min)
	case value > s.Max:
		return pgerr.New(codes.InvalidParameterValue, "%s value (%d) cannot be greater than MAXVALUE (%d)", what, value, s.Max)
	}
	return nil
}

// newSequence starts a sequence that is not yet configured.
func (r *runner) newSequence(name *pg.RangeVar, t pgtypes.OID) (*catalog.Relation, error) {
	sequence, err := r.newRelation(name, catalog.Sequence)
	if err != nil {
		return nil, err
	}
	sequence.Sequence, sequence.LastColumnNum = &catalog.SequenceOptions{Type: t}, 3
	sequence.Columns = []*catalog.Column{
		{Num: 1, Name: "last_value", Type: pgtypes.Int8, NotNull: true},
		{Num: 2, Name: "log_cnt", Type: pgtypes.Int8, NotNull: true},
		{Num: 3, Name: "is_called", Type: pgtypes.Bool, NotNull: true},
	}
	return sequence, nil
}

func (r *runner) createSequence(stmt *pg.CreateSeqStmt) error {
	sequence, err := r.newSequence(stmt.Sequence, pgtypes.Int8OID)
	if err != nil {
		return r.skipIf(stmt.IfNotExists && pgerr.Is(err, codes.DuplicateRelation), err)
	}
	return r.changeSequence(sequence, stmt.Options)
}

func (r *runner) alterSequence(stmt *pg.AlterSeqStmt) error {
	sequence, err := r.openAs(stmt.Sequence, pg.ObjectType_OBJECT_SEQUENCE)
	if err != nil {
		return r.skipMissing(stmt.MissingOk, stmt.Sequence, err)
	}
	return r.changeSequence(sequence.Relation, stmt.Options)
}

func (r *runner) changeSequence(sequence *catalog.Relation, options []*pg.Node) error {
	given, err := readSequenceClauses(options)
	if err != nil {
		return err
	}
	if name := given["sequence_name"]; name != nil {
		return pgerr.New(codes.Syntax, "invalid sequence option SEQUENCE NAME").At(name.Location)
	}
	old := r.cat.Relation(sequence.OID)
	restart, err := r.configureSequence(sequence.Sequence, given, old == nil)
	if err != nil {
		return err
	}
	if restart == nil && (sequence.Sequence.Min > old.Sequence.Min || sequence.Sequence.Max < old.Sequence.Max) {
		if err := r.checkPosition(sequence); err != nil {
			return err
		}
	}
	if owner := given["owned_by"]; owner != nil {
		if err := r.setSequenceOwner(sequence, parse.Names(owner.Arg.GetList().Items)); err != nil {
			return err
		}
	}
	r.put(sequence)
	if restart != nil {
		r.restartLater(sequence, *restart)
	}
	return nil
}

// checkPosition makes sure that a sequence's narrowed bounds still hold its position.
func (r *runner) checkPosition(sequence *catalog.Relation) error {
	row, err := r.firstRow("SELECT last_value FROM " + qualified(sequence))
	if row == nil {
		return err
	}
	position, err := pgtypes.Parse(pgtypes.Canonical, pgtypes.Int8, row[0])
	if err != nil {
		return err
	}
	return checkWithinBounds(sequence.Sequence, "RESTART", position.Int())
}

func (r *runner) restartLater(sequence *catalog.Relation, next int64) {
	r.checks = append(r.checks, func() error { return r.tx.RestartSequence(r.cat.Relation(sequence.OID), next) })
}

func (r *runner) setSequenceOwner(sequence *catalog.Relation, names []string) error {
	if owner, column := r.names().SequenceOwner(sequence); column != nil && column.Identity != "" {
		return pgerr.New(codes.FeatureNotSupported, "cannot change ownership of identity sequence").
			WithDetail(`Sequence "%s" is linked to table "%s".`, sequence.Name, owner.Name)
	}
	sequence.Sequence.OwnerTable, sequence.Sequence.OwnerColumn = 0, 0
	if slices.Equal(names, []string{"none"}) {
		return nil
	}
	if len(names) < 2 {
		return pgerr.New(codes.Syntax, "invalid OWNED BY option").WithHint("Specify OWNED BY table.column or OWNED BY NONE.")
	}
	table, err := r.open(rangeVar(names[:len(names)-1]))
	switch {
	case err != nil:
		return err
	case table.index != nil || table.Kind == catalog.Sequence:
		return pgerr.New(codes.WrongObjectType, `sequence cannot be owned by relation "%s"`, table.name())
	case r.ownerOf(table.Relation) != r.ownerOf(sequence):
		return pgerr.New(codes.ObjectNotInPrerequisiteState, "sequence must have same owner as table it is linked to")
	case table.Schema != sequence.Schema:
		return pgerr.New(codes.ObjectNotInPrerequisiteState, "sequence must be in same schema as table it is linked to")
	}
	column, err := findColumn(table.Relation, names[len(names)-1])
	if err != nil {
		return err
	}
	sequence.Sequence.OwnerTable, sequence.Sequence.OwnerColumn = table.OID, column.Num
	return nil
}

// newOwnedSequence starts the sequence of a serial or identity column. name is its SEQUENCE NAME, if it has one.
func (r *runner) newOwnedSequence(table *catalog.Relation, column *catalog.Column, name *pg.DefElem) (*catalog.Relation, error) {
	parts := []string{deparse.ImplicitName(table.Name, []string{column.Name}, "seq", func(name string) bool { return r.relationExists(table.Schema, name) })}
	if name != nil {
		parts = parse.Names(name.Arg.GetList().Items)
	}
	if len(parts) == 1 {
		parts = []string{table.Schema, parts[0]}
	}
	sequence, err := r.newSequence(rangeVar(parts), column.Type.OID)
	if err != nil {
		return nil, err
	}
	sequence.Unlogged, sequence.Sequence.OwnerTable, sequence.Sequence.OwnerColumn = table.Unlogged, table.OID, column.Num
	return sequence, nil
}

// addSequence gives a serial or identity column its sequence.
func (r *runner) addSequence(table *catalog.Relation, column *catalog.Column, options []*pg.Node) error {
	given, err := readSequenceClauses(options)
	if err != nil {
		return err
	}
	if as := given["as"]; as != nil {
		return pgerr.New(codes.Syntax, "conflicting or redundant options").At(as.Location)
	}
	sequence, err := r.newOwnedSequence(table, column, given["sequence_name"])
	if err != nil {
		return err
	}
	first, err := r.configureSequence(sequence.Sequence, given, true)
	if err != nil {
		return err
	}
	r.attachSequence(column, sequence, *first)
	return nil
}

func (r *runner) attachSequence(column *catalog.Column, sequence *catalog.Relation, first int64) {
	r.put(sequence)
	r.restartLater(sequence, first)
	column.NotNull, column.StoredDefault = true, ""
	column.Default = "nextval(" + pgtypes.QuoteLiteral(qualified(sequence)) + "::regclass)"
}

var errIdentityType = pgerr.New(codes.InvalidParameterValue, "identity column type must be smallint, integer, or bigint")

func (r *runner) addIdentity(table *catalog.Relation, column *catalog.Column, clause *pg.Constraint) error {
	if !column.Type.IsInteger() {
		return errIdentityType
	}
	column.Identity = catalog.Identity(clause.GeneratedWhen)
	return r.addSequence(table, column, clause.Options)
}
