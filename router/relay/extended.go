package relay

import (
	"bytes"
	"cmp"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/relay/link"
	"github.com/yoda-proxy/yoda/router/skim"
	"github.com/yoda-proxy/yoda/wire"
)

// statement is a prepared statement as the client sent it. The upstream may have refused it, so the mirror answers
// only after the upstream has shown that the portal has this text.
type statement struct {
	skim.Gist
	// text is in the client's encoding.
	text     []byte
	declared []uint32
	// settled are its parameters' types upstream, once that has been asked.
	settled []uint32
	// literals stands for the values in its text.
	literals skim.Hash
	// standIn is what the upstream was given instead, for a statement that it would not understand.
	standIn           string
	standInParameters []uint32
	// upstreamParameters are the types that the upstream was given.
	upstreamParameters []uint32
	// fed is set for a fedWrite.
	fed bool
	// reported are the settings under which its literals were read, or nil if those are not known.
	reported *link.Reported
	// functions stands for those among which its calls were resolved.
	functions postgres.Stamp
	// name is that which it gives, if it is a PREPARE or an EXECUTE.
	name    string
	verdict *verdict
	command *command
}

func (st *statement) upstreamText() string { return cmp.Or(st.standIn, string(st.text)) }

// portal is a Bind that has not been executed yet.
type portal struct {
	// statement is nil for one that SQL prepared.
	statement *statement
	// run is set for a read that is to be relayed.
	run *router.Run
	// bound is the upstream's state at Bind, if the Execute did not follow at once.
	bound moment
	// bind is nil if the portal is to run upstream.
	bind *pgproto3.Bind
}

// cut splits a zero-terminated string off a message's body.
func cut(body []byte) (text, rest []byte) {
	text, rest, _ = bytes.Cut(body, []byte{0})
	return text, rest
}

func (s *session) onParse(message wire.Message) error {
	var parse pgproto3.Parse
	if parse.Decode(message.Body()) != nil {
		s.link.Forward(message, nil)
		return nil
	}
	st := &statement{text: []byte(parse.Query), declared: parse.ParameterOIDs, reported: s.link.Reported(), functions: s.functionsStamp()}
	for rest := st.text; st.Verb == skim.None && len(rest) > 0; {
		st.Gist, _, rest = s.skimmer.Skim(rest)
	}
	if st.literals, st.name = s.skimmer.Values, string(s.skimmer.Name); st.NamesYoda {
		if err := s.findStandIn(st, &parse); err != nil {
			return err
		}
	} else if v := s.latest.Load(); v != nil && st.Verb == skim.Read && s.unmirrored == "" {
		st.verdict, _ = v.verdicts.Get(s.verdictKey(st.declared)) // This saves Bind a second pass over the text.
	}
	s.statements[parse.Name], st.upstreamParameters = st, parse.ParameterOIDs
	if s.pooling != nil {
		if s.makeRoomFor(parse.Name); st.Verb == skim.Execute {
			s.lend(st.name)
		}
	}
	if st.standIn == "" {
		s.link.Forward(message, nil)
		return nil
	}
	s.hasStandIns = s.hasStandIns || parse.Name != ""
	s.link.Send(&parse)
	return nil
}

// findStandIn replaces a statement in yoda's own SQL by one with the same parameters and columns. The upstream then
// keeps, describes and binds it like any other.
func (s *session) findStandIn(st *statement, parse *pgproto3.Parse) error {
	c := s.commandOf(st)
	if st.fed = s.fedWriteIn(c) != nil; !st.fed && !c.isOurs(s.latest.Load()) {
		st.standIn = s.withHistoryListed(c)
		parse.Query = st.upstreamText()
		return nil
	}
	if err := s.freshen(); err != nil {
		return err
	}
	standIn, parameters, err := s.describeOurs(c)
	if standIn != "" {
		st.standIn, st.standInParameters = s.encode(standIn), parameters
		parse.Query, parse.ParameterOIDs = st.standIn, parameters
	}
	return err
}

func (s *session) commandOf(st *statement) *command {
	if st.command == nil {
		st.command = s.newCommand(&piece{text: s.decode(string(st.text))}, st.Gist, st.declared)
	}
	return st.command
}

func (s *session) onBind(message wire.Message) error {
	name, rest := cut(message.Body())
	source, arguments := cut(rest)
	p := portal{statement: s.statements[string(source)]}
	g := p.gist()
	if !g.Verb.IsControl() {
		if err := s.freshen(); err != nil {
			return err
		}
	}
	if g.Verb == skim.Prepare {
		s.notePrepare(p.statement.name, &statement{Gist: g, text: p.statement.text, literals: p.statement.literals})
	} else if g.Assigns != 0 || g.Verb.IsControl() {
		s.noteAssignments(g, withArguments(p.statement.literals, arguments))
	}
	var passes bool
	judge := func(v *view) (*verdict, skim.Hash) {
		switch {
		case p.statement == nil:
			return s.judgePrepared(v, string(source), withArguments(0, arguments))
		case g.Verb == skim.Execute:
			return s.judgePrepared(v, p.statement.name, p.statement.literals)
		}
		return s.verdictOn(v, p.statement), withArguments(p.statement.literals, arguments)
	}
	if p.run, passes = s.passes(g, judge); !passes {
		if p.bind = new(pgproto3.Bind); p.bind.Decode(bytes.Clone(message.Body())) != nil {
			p.bind = nil
		}
	}
	if s.justBound = nil; g.Verb == skim.Read || p.statement == nil {
		s.justBound = p.bind
	}
	s.forgetResult(string(name))
	s.portals[string(name)], s.batch.bound = p, true
	if s.pooling != nil {
		s.lend(string(source))
	}
	s.link.Forward(message, nil)
	return nil
}

// withArguments is withParameters for the rest of a Bind message, which it does not trouble to decode.
func withArguments(values skim.Hash, body []byte) skim.Hash {
	take := func(size int) (taken []byte) {
		size = min(max(size, 0), len(body))
		taken, body = body[:size], body[size:]
		return taken
	}
	number := func(size int) (n int) {
		for _, b := range take(size) {
			n = n<<8 | int(b)
		}
		return n
	}
	take(2 * number(2))
	for range number(2) {
		values = values.With(take(int(int32(number(4))))) // NULL has the length -1.
	}
	return values
}

// functionsStamp is empty while the upstream's definitions are not known.
func (r *Relay) functionsStamp() postgres.Stamp {
	if seen := r.Watcher.Latest(); seen != nil {
		return seen.Survey.FunctionsStamp
	}
	return ""
}

func (p portal) gist() skim.Gist {
	if p.statement == nil {
		return skim.Gist{Verb: skim.Execute, Effect: skim.Writes}
	}
	return p.statement.Gist
}

func (s *session) verdictOn(v *view, st *statement) *verdict {
	if st.verdict == nil || st.verdict.view != v || st.verdict.path != s.state.pathKey || st.verdict.role != s.state.user() {
		s.skimmer.Skim(bytes.TrimLeft(st.text, "; \n"))
		st.verdict = s.judge(v, st.Gist, st.text, st.declared)
	}
	return st.verdict
}

func (s *session) onExecute(message wire.Message) error {
	name, _ := cut(message.Body())
	p, isFirst := s.portals[string(name)]
	var execute pgproto3.Execute
	if (p.bind != nil || !isFirst && s.holdsResults()) && execute.Decode(message.Body()) == nil {
		x := &call{portal: execute.Portal, limit: int64(int32(execute.MaxRows)), bind: p.bind, statement: p.statement, bound: p.bound}
		s.justBound = nil
		delete(s.portals, x.portal)
		answered, err := s.executeHere(x)
		if answered || err != nil {
			s.batch.executed = true
			return err
		}
		p.run = x.run
	}
	var timer link.Timer
	if isFirst {
		delete(s.portals, string(name))
		s.signBefore(p.gist())
		timer, s.signature.copying = s.noteRelayed(p.gist(), p.run), p.gist().Effect == skim.CopiesIn
	}
	s.batch.bound, s.batch.executed = true, true
	s.link.Forward(message, timer)
	return nil
}

func (s *session) executeHere(x *call) (answered bool, err error) {
	defer s.stopClock()
	switch {
	case x.bind == nil:
		return s.resume(x)
	case x.statement == nil:
		return s.executePrepared(x, s.decode(x.bind.PreparedStatement), nil)
	}
	return s.perform(x, s.commandOf(x.statement))
}

func (s *session) onDescribe(message wire.Message) {
	if body := message.Body(); len(body) > 0 && body[0] == 'S' {
		name, _ := cut(body[1:])
		s.lend(string(name))
	}
	s.link.Forward(message, nil)
}

func (s *session) onClose(message wire.Message) {
	var target pgproto3.Close
	switch {
	case target.Decode(message.Body()) != nil:
	case target.ObjectType == 'S':
		delete(s.statements, target.Name)
		delete(s.preparedBySQL, target.Name)
	default:
		delete(s.portals, target.Name)
		s.forgetResult(target.Name)
	}
	s.link.Forward(message, nil)
}
