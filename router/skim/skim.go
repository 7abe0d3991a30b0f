// Package skim takes a first look at statements, at a hundredth of the cost of parsing them. What it finds decides only
// whether to look closer, never what is answered. Its fuzzer holds it to what the parser says.
package skim

import (
	"bytes"
	"hash/maphash"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

// Gist is what one pass over a statement's bytes tells. Its flags may be set without cause, but are never missed.
type Gist struct {
	Verb Verb
	// NamesYoda is set by any name that may be one of yoda's.
	NamesYoda bool
	// SetsState is set if the statement may change yoda's settings, the role, or what names mean.
	SetsState bool
	// AsksForListing is set if the catalog, should the statement read it, is to list the history schemas.
	AsksForListing bool
	// Assigns are the settings to which it may give a value.
	Assigns Settings
	Effect  Effect
	// NamesDatabase is set for CREATE, ALTER and DROP DATABASE.
	NamesDatabase bool
	// HasParameters is set by a $1.
	HasParameters bool
}

// maxKey bounds Skimmer.Key. Statements that agree so far share one.
const maxKey = 4 << 10

// Skimmer reads statements without parsing them.
type Skimmer struct {
	// ListsHistory is set if all catalog queries ask for the history schemas, and not only those that name one.
	ListsHistory bool
	// Backslashes is set while standard_conforming_strings is off.
	Backslashes bool

	// Key is the latest statement without its comments, spacing, case and values, and Values is a hash of those values.
	Key    []byte
	Values Hash
	// Name is that which the latest statement gives after PREPARE or EXECUTE. It is a part of Key.
	Name []byte
}

// Hash tells the values with which a statement is run from other values.
type Hash uint64

var seed = maphash.MakeSeed()

// With returns the hash after one more value.
func (h Hash) With(value []byte) Hash { return h.Mix(maphash.Bytes(seed, value)) }

// Mix is With for a value that is a number.
func (h Hash) Mix(value uint64) Hash { return ((h<<5 | h>>59) ^ Hash(value)) * 0x9e3779b97f4a7c15 }

// pass is the state of skimming one statement.
type pass struct {
	Gist
	// depth counts the open brackets, and bodies the open BEGIN ATOMIC.
	depth, bodies int
	// routine is set in the definition of a function, and last is the previous token, in lower case.
	routine bool
	last    []byte
	// afterWord is set if that is a word, and inOtherSchema if it is qualified, and not by pg_catalog. inSystem is about the last dot.
	afterWord, inOtherSchema, inSystem bool
	// setting counts the tokens since set_config or current_setting, whose first argument names a setting.
	setting    int
	setsConfig bool
}

// Skim reads the first statement of sql, and returns it and what follows its semicolon.
func (k *Skimmer) Skim(sql []byte) (g Gist, text, rest []byte) {
	k.Key, k.Values, k.Name = k.Key[:0], 0, nil
	var p pass
	at := 0
	for at < len(sql) && (sql[at] != ';' || p.depth > 0 || p.bodies > 0) {
		kind, size := nextToken(sql[at:], k.Backslashes)
		token := sql[at : at+size]
		if at += size; kind == tokenSpace {
			continue
		}
		if p.setting > 0 {
			p.noteSettingArgument(kind, token)
		}
		switch kind {
		case tokenValue:
			p.AsksForListing = p.AsksForListing || p.Verb == Read && bytes.Contains(token, []byte("yoda_history"))
			p.HasParameters = p.HasParameters || isParameter(token)
			k.addValue(token)
		case tokenWord:
			if token = k.addWord(token); k.Name == nil && (p.Verb == Prepare || p.Verb == Execute) {
				k.Name = bytes.Trim(token, `"`)
			}
			if p.Verb == Set && p.Assigns != 0 { // SET takes a bare word as a value.
				k.Values = k.Values.With(token)
			}
			p.noteWord(token)
			if p.Verb == Set && bytes.HasSuffix(k.Key, []byte(" yoda. context")) { // It changes nothing that the proxy goes by.
				p.SetsState = false
			}
			p.AsksForListing = p.AsksForListing || k.ListsHistory && p.Verb == Read && isCatalogName(token)
		case tokenSymbol:
			p.noteSymbol(token[0])
			k.Key = append(k.Key, token[0])
		}
		k.Key, p.last, p.afterWord = k.Key[:min(len(k.Key), maxKey)], token, kind == tokenWord
	}
	p.NamesYoda, p.SetsState = p.NamesYoda || p.AsksForListing, p.SetsState || p.Verb == Code
	if p.Verb == Code {
		p.Assigns |= AnySetting
	}
	return p.Gist, sql[:at], sql[min(at+1, len(sql)):]
}

func (p *pass) noteSymbol(symbol byte) {
	switch symbol {
	case '(':
		p.noteBracket()
		p.depth++
	case '.':
		p.inSystem = string(p.last) == catalog.SystemSchema
	case ')':
		p.depth--
	case '=':
		p.noteAssignment()
	}
}

// noteAssignment is for the = or TO that follows a name in SET.
func (p *pass) noteAssignment() {
	if p.Verb == Set && p.Assigns == 0 {
		p.Assigns = SettingNamed(bytes.Trim(p.last, `"`))
	}
}

func (p *pass) noteWord(word []byte) {
	first := p.Verb == None
	switch p.Verb {
	case None:
		p.Verb = verbOf(word)
	case Other:
		p.noteBody(word)
		fallthrough
	case Alter:
		last := string(p.last)
		p.NamesDatabase = p.NamesDatabase || string(word) == "database" && (last == "create" || last == "alter" || last == "drop")
	}
	p.noteEffect(word, first)
	p.inOtherSchema = string(p.last) == "." && !p.inSystem
	if string(word) == "to" {
		p.noteAssignment()
	}
	if len(word) > 1 && word[1] == '&' { // Escapes could spell any name.
		p.NamesYoda, p.SetsState = true, true
	}
	name := bytes.Trim(word, `"`)
	p.NamesYoda = p.NamesYoda || isYodaName(name)
	p.SetsState = p.SetsState || (p.Verb == Set || p.Verb == Forget) && isStateName(name)
	if sets := string(name) == "set_config"; sets || string(name) == "current_setting" {
		p.setting, p.setsConfig = 1, sets
	}
}

// noteBody follows the body of a function, in which semicolons do not end the statement.
func (p *pass) noteBody(word []byte) {
	switch last := string(p.last); string(word) {
	case "function", "procedure":
		p.routine = p.routine || last == "create" || last == "replace"
	case "atomic":
		if p.routine && p.depth == 0 && last == "begin" {
			p.bodies++
		}
	case "end":
		if p.bodies > 0 && (last == ";" || last == "atomic") {
			p.bodies--
		}
	}
}

// noteSettingArgument takes any setting to be meant, unless its name is a plain string that is the whole argument.
func (p *pass) noteSettingArgument(kind tokenKind, token []byte) {
	const bracket, name, after = 1, 2, 3
	unknown := false
	switch p.setting {
	case bracket:
		if p.setting++; token[0] != '(' {
			p.setting = 0
		}
	case name:
		text := bytes.Trim(token, "'")
		if p.setting++; token[0] != '\'' || bytes.ContainsAny(text, `'\`) {
			unknown, p.setting = true, 0
		}
		p.NamesYoda = p.NamesYoda || unknown && kind == tokenValue && !isParameter(token) || hasPrefixFold(text, "yoda.")
		p.SetsState = p.SetsState || p.setsConfig && isStateName(text) && !equalFold(text, "yoda.context")
		if p.setsConfig && !unknown {
			p.Assigns |= SettingNamed(text)
		}
	case after:
		unknown, p.setting = token[0] != ',', 0
	}
	if p.setsConfig && unknown {
		p.SetsState, p.Assigns = true, p.Assigns|AnySetting
	}
}

func isParameter(value []byte) bool { return len(value) > 1 && value[0] == '$' && isDigit(value[1]) }

// isYodaName ignores case in what may name a setting, as Postgres does even between quotes.
func isYodaName(name []byte) bool {
	return equalFold(name, "yoda") || hasPrefixFold(name, "yoda.") || string(name) == "system_time" ||
		bytes.HasPrefix(name, []byte("_yoda_")) || bytes.HasPrefix(name, []byte("yoda_history"))
}

func isStateName(name []byte) bool {
	for _, known := range []string{"search_path", "schema", "role", "authorization", "session_authorization", "all", "temp", "temporary"} {
		if equalFold(name, known) {
			return true
		}
	}
	return isYodaName(name)
}

func isCatalogName(word []byte) bool {
	word = bytes.Trim(word, `"`)
	return bytes.HasPrefix(word, []byte("pg_")) || string(word) == "information_schema"
}

func equalFold(text []byte, other string) bool {
	return len(text) == len(other) && hasPrefixFold(text, other)
}

func hasPrefixFold(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && text[0]|0x20 == prefix[0] && bytes.EqualFold(text[:len(prefix)], []byte(prefix))
}

// addValue makes a list of values the same as one, so that IN lists of any length share a key.
func (k *Skimmer) addValue(token []byte) {
	if k.Values = k.Values.With(token); bytes.HasSuffix(k.Key, []byte("?,")) {
		k.Key = k.Key[:len(k.Key)-1]
	} else {
		k.Key = append(k.Key, '?')
	}
}

// addWord returns the word in lower case, unless it is quoted.
func (k *Skimmer) addWord(token []byte) (word []byte) {
	k.Key = append(append(k.Key, ' '), token...)
	word = k.Key[len(k.Key)-len(token):]
	for i := 0; i < len(word) && word[i] != '"'; i++ {
		if 'A' <= word[i] && word[i] <= 'Z' {
			word[i] += 'a' - 'A'
		}
	}
	return word
}
