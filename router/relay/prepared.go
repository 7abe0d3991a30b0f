package relay

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/skim"
)

// The session remembers each PREPARE that it relays, so that an EXECUTE which the upstream is to answer needs no question.
// Before the mirror answers one, the upstream says which statement it really holds.

const preparedSQL = `SELECT statement, parameter_types::pg_catalog.oid[], from_sql FROM pg_catalog.pg_prepared_statement()
	WHERE name OPERATOR(pg_catalog.=) $1::pg_catalog.text`

// notePrepare remembers a PREPARE that is about to run. Its name is in the client's encoding.
func (s *session) notePrepare(name string, st *statement) {
	st.reported, st.functions = s.link.Reported(), s.functionsStamp()
	// The upstream reports a changed setting only later. And it keeps the first of two statements of one name.
	if _, answered := s.link.Status(); !answered && !s.batch.bound || s.batch.mayHaveSet {
		st.reported = nil
	}
	if known := s.preparedBySQL[name]; known != nil && (known.reported != st.reported || known.functions != st.functions) {
		st.reported, st.functions = nil, ""
	}
	s.preparedBySQL[name] = st
}

// noteSimplePrepare is notePrepare for the statement of a simple query that was skimmed last.
func (s *session) noteSimplePrepare(g skim.Gist, text []byte) {
	s.notePrepare(string(s.skimmer.Name), &statement{Gist: g, text: bytes.Clone(text), literals: s.skimmer.Values})
}

// preparedNamed finds a statement that was prepared in either way, or returns nil.
func (s *session) preparedNamed(name string) *statement {
	return cmp.Or(s.statements[name], s.preparedBySQL[name])
}

// judgePrepared returns the verdict on running a prepared statement with some values, and the hash of all its values.
func (s *session) judgePrepared(v *view, name string, values skim.Hash) (*verdict, skim.Hash) {
	st := s.preparedNamed(name)
	if st == nil || st.Verb != skim.Read && st.Verb != skim.Prepare {
		return &verdict{}, 0
	}
	s.noteAssignments(st.Gist, values)
	return s.verdictOn(v, st), st.literals.Mix(uint64(values))
}

// preparedBy returns the statement in a PREPARE, with the types that it declares as far as they are known here.
func (s *session) preparedBy(v *view, c *command) *command {
	inner := s.commandIn(c.parsed)
	for _, name := range c.node().GetPrepareStmt().Argtypes {
		t, _ := s.binder(v).Type(name.GetTypeName())
		inner.declared = append(inner.declared, uint32(t.OID))
	}
	return inner
}

func (s *session) commandIn(prepare *parse.Statement) *command {
	start, _ := prepare.Nested()
	return s.commandWith(prepare.Text[start:])
}

func (s *session) commandWith(text string) *command {
	g, _, _ := new(skim.Skimmer).Skim([]byte(text))
	return s.newCommand(&piece{text: text}, g, nil)
}

// executePrepared runs SQL's EXECUTE. For a Bind of a statement that PREPARE made, execute is nil.
func (s *session) executePrepared(x *call, name string, execute *command) (answered bool, err error) {
	r, err := s.readPrepared(x, name, execute)
	if _, declined := errors.AsType[*router.Decline](err); declined {
		return false, onlyIf(s.mustNotRelay(false), router.Final(err))
	} else if r == nil {
		return false, err
	}
	return s.answer(x, r)
}

// readPrepared returns the read that an EXECUTE runs, and gives the call its parameters. It is nil for any other statement.
func (s *session) readPrepared(x *call, name string, execute *command) (_ *read, err error) {
	known := s.preparedNamed(s.encode(name))
	if known != nil && known.standIn != "" {
		return nil, pgerr.Unsupported("EXECUTE of a statement in yoda's own SQL")
	} else if s.state.row == nil {
		return nil, nil
	}
	reply, err := s.ask(s.question(preparedSQL, name))
	if err != nil || len(reply.Results[0]) == 0 {
		return nil, err
	}
	row := reply.Results[0][0]
	c := s.preparedCommand(s.decode(row[0]), name, row[2] == "t")
	if c == nil {
		return nil, &router.Decline{Reason: "the upstream does not tell which statement it holds under that name"}
	}
	for _, oid := range elementsOf(row[1]) {
		number, _ := strconv.ParseUint(oid, 10, 32)
		c.declared = append(c.declared, uint32(number))
	}
	if c.Verb != skim.Read || c.uses.writes {
		return nil, onlyIf(s.state.restricted() && !c.Verb.IsControl(), errAsOfWrite)
	}
	r := &read{command: c, nested: true}
	if reason := r.whyUpstreamOnly(s.latest.Load()); reason != "" {
		return nil, s.checkCatalogRead(r)
	}
	if known == nil || !strings.Contains(s.decode(string(known.text)), c.text) {
		known = &statement{}
	}
	x.executes = &execution{statement: known, name: s.encode(name), values: withParameters(0, x.bind.Parameters)}
	if execute == nil {
		x.statement = &statement{text: []byte(row[0])}
		return r, nil
	}
	s.skimmer.Skim([]byte(s.encode(execute.text)))
	x.executes.values = s.skimmer.Values
	if x.bind, err = s.executeArguments(x.bind, execute, c.declared); err != nil {
		return nil, err
	}
	return r, nil
}

// execution is a run of a statement that has been looked up by its name.
type execution struct {
	// statement is what is remembered of it. It is empty if it was prepared out of sight.
	*statement
	name string
	// values stands for the arguments.
	values skim.Hash
}

// preparedCommand finds a prepared statement in its source, which for PREPARE is the whole script that held it.
// It returns nil unless that has exactly one of the name.
func (s *session) preparedCommand(source, name string, fromSQL bool) (c *command) {
	if !fromSQL {
		return s.commandWith(source)
	}
	statements, _ := parse.Script(source)
	for _, statement := range statements {
		if statement.Node.GetPrepareStmt().GetName() != name {
			continue
		} else if c != nil {
			return nil
		}
		c = s.commandIn(statement)
	}
	return c
}
