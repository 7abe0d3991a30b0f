package skim

import (
	"bytes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Effect is what a statement may do to its transaction.
type Effect uint8

// The effects.
const (
	NoEffect Effect = iota
	// Writes is for what may change rows: itself, or through a function that is not Postgres's own.
	Writes
	// CopiesIn is Writes for COPY FROM STDIN, which goes on after its message.
	CopiesIn
	Begins
	// Commits includes PREPARE TRANSACTION. Aborts does not include ROLLBACK TO.
	Commits
	Aborts
)

// noteEffect follows a word, which is in lower case. first is set for the one that gave the verb.
func (p *pass) noteEffect(word []byte, first bool) {
	if first {
		p.Effect = effects[string(word)]
		return
	} else if p.Effect == Writes && p.Verb != Copy {
		return
	}
	switch word := string(word); {
	case p.Verb == Transaction && word == "to":
		p.Effect = NoEffect
	case p.Verb == Prepare && word == "transaction" && string(p.last) == "prepare":
		p.Effect = Commits
	case p.Verb == Copy && p.depth == 0 && string(p.last) == "from" && (word == "stdin" || word == "stdout"): // Postgres takes either.
		p.Effect = CopiesIn
	case p.Effect != NoEffect || !p.runsQuery():
	case p.Verb == Copy && p.depth == 0 && word == "from", word == "insert", word == "delete", word == "merge", word == "execute",
		word == "update" && string(p.last) != "for" && string(p.last) != "key":
		p.Effect = Writes
	}
}

var effects = map[string]Effect{
	"begin": Begins, "start": Begins, "commit": Commits, "end": Commits, "rollback": Aborts, "abort": Aborts,
	"insert": Writes, "update": Writes, "delete": Writes, "merge": Writes, "truncate": Writes,
	"alter": Writes, "drop": Writes, "do": Writes, "call": Writes, "execute": Writes,
}

func (p *pass) runsQuery() bool {
	return p.Verb == Read || p.Verb == Declare || p.Verb == Copy || p.Verb == Explain
}

// noteBracket follows an opening bracket, which may be that of a call.
func (p *pass) noteBracket() {
	if p.Effect != NoEffect || !p.runsQuery() || !p.afterWord || p.Verb == Copy && p.depth == 0 {
		return
	}
	switch name := string(bytes.Trim(p.last, `"`)); {
	case p.inOtherSchema:
		p.Effect = Writes
	case pgsig.Procs(catalog.SystemSchema, name) != nil, beforeBrackets[name]:
	case p.last[0] == '"' || !pgtypes.IsKeyword(name):
		p.Effect = Writes
	}
}

// beforeBrackets are words of the grammar that a function could be named too.
var beforeBrackets = map[string]bool{
	"over": true, "filter": true, "by": true, "explain": true, "materialized": true, "sets": true, "rollup": true, "cube": true, "varying": true,
}
