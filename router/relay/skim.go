package relay

import (
	"bytes"
	"regexp"
	"slices"
)

// verb is the kind of a statement, as its first word tells it.
type verb uint8

// Up to verbCursor, a statement starts no query and changes no data.
const (
	verbNone verb = iota
	verbTransaction
	verbSet
	verbShow
	verbListen
	verbLock
	verbForget
	verbCursor
	verbRead
	verbDeclare
	verbCopy
	verbExplain
	verbPrepare
	verbExecute
	verbWrite
	verbAlter
	verbCode
	verbOther
)

var verbs = map[string]verb{
	"begin": verbTransaction, "start": verbTransaction, "commit": verbTransaction, "end": verbTransaction,
	"rollback": verbTransaction, "abort": verbTransaction, "savepoint": verbTransaction, "release": verbTransaction,
	"set": verbSet, "reset": verbSet, "show": verbShow, "listen": verbListen, "unlisten": verbListen, "notify": verbListen,
	"lock": verbLock, "deallocate": verbForget, "discard": verbForget, "fetch": verbCursor, "move": verbCursor, "close": verbCursor,
	"select": verbRead, "with": verbRead, "values": verbRead, "table": verbRead, "declare": verbDeclare, "copy": verbCopy,
	"explain": verbExplain, "prepare": verbPrepare, "execute": verbExecute,
	"insert": verbWrite, "update": verbWrite, "delete": verbWrite, "merge": verbWrite,
	"alter": verbAlter, "drop": verbAlter, "do": verbCode, "call": verbCode,
}

// isControl reports whether the statement runs the same whatever yoda's settings are.
func (v verb) isControl() bool { return v <= verbCursor }

// gist is what one pass over a statement's bytes tells. It decides only whether to look closer, never what is answered.
type gist struct {
	verb verb
	// namesYoda is set by any name that may be one of yoda's.
	namesYoda bool
	// setsState is set if the statement may change yoda's settings or what names mean.
	setsState bool
	// asksForListing is set if the catalog, should the statement read it, is to list the history schemas.
	asksForListing bool
}

// maxShapeKey bounds the key of a shape. Statements that agree so far share a verdict.
const maxShapeKey = 4 << 10

// skimmer reads statements without parsing them.
type skimmer struct {
	// key is the latest statement without its comments, spacing, case and values.
	key []byte
	// listsHistory is set if all catalog queries ask for the history schemas, and not only those that name one.
	listsHistory bool
}

var stateWords = regexp.MustCompile(`(?i)yoda|search_path|role|authorization|schema|\ball\b|\(\s*\$`)

// skim reads the first statement of sql, and returns it and what follows its semicolon.
func (k *skimmer) skim(sql []byte) (g gist, text, rest []byte) {
	k.key = k.key[:0]
	at, depth, setsConfig := 0, 0, false
	for at < len(sql) && (sql[at] != ';' || depth > 0) {
		kind, size := nextToken(sql[at:])
		token := sql[at : at+size]
		at += size
		switch kind {
		case tokenValue:
			g.namesYoda = g.namesYoda || hasPrefixFold(token, "'yoda.")
			g.asksForListing = g.asksForListing || g.verb == verbRead && bytes.Contains(token, []byte("yoda_history"))
			k.addValue()
		case tokenWord:
			word := k.addWord(token)
			if g.verb == verbNone {
				if g.verb = verbs[string(word)]; g.verb == verbNone {
					g.verb = verbOther
				}
			}
			g.namesYoda = g.namesYoda || isYodaName(word)
			g.asksForListing = g.asksForListing || k.listsHistory && g.verb == verbRead && isCatalogName(word)
			setsConfig = setsConfig || string(word) == "set_config"
			k.key = k.key[:min(len(k.key), maxShapeKey)]
		case tokenSymbol:
			switch token[0] {
			case '(':
				depth++
			case ')':
				depth--
			}
			if len(k.key) < maxShapeKey {
				k.key = append(k.key, token[0])
			}
		}
	}
	text, g.namesYoda = sql[:at], g.namesYoda || g.asksForListing
	g.setsState = g.verb == verbCode || (setsConfig || g.verb == verbSet || g.verb == verbForget) && stateWords.Match(text)
	return g, text, sql[min(at+1, len(sql)):]
}

func isYodaName(word []byte) bool {
	word = bytes.Trim(word, `"`)
	return string(word) == "yoda" || string(word) == "system_time" ||
		bytes.HasPrefix(word, []byte("_yoda_")) || bytes.HasPrefix(word, []byte("yoda_history")) || bytes.HasPrefix(word, []byte("yoda."))
}

func isCatalogName(word []byte) bool {
	word = bytes.Trim(word, `"`)
	return bytes.HasPrefix(word, []byte("pg_")) || string(word) == "information_schema"
}

func hasPrefixFold(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && bytes.EqualFold(text[:len(prefix)], []byte(prefix))
}

// addValue makes a list of values the same as one, so that IN lists of any length share a shape.
func (k *skimmer) addValue() {
	if bytes.HasSuffix(k.key, []byte("?,")) {
		k.key = k.key[:len(k.key)-1]
	} else if len(k.key) < maxShapeKey {
		k.key = append(k.key, '?')
	}
}

func (k *skimmer) addWord(token []byte) (word []byte) {
	k.key = append(append(k.key, ' '), token...)
	word = k.key[len(k.key)-len(token):]
	for i := 0; i < len(word) && token[0] != '"'; i++ {
		if 'A' <= word[i] && word[i] <= 'Z' {
			word[i] += 'a' - 'A'
		}
	}
	return word
}

type tokenKind uint8

const (
	tokenSpace tokenKind = iota
	tokenWord
	tokenValue
	tokenSymbol
)

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }

// nextToken measures the token that sql starts with. Comments count as space, and parameters as values.
func nextToken(sql []byte) (kind tokenKind, size int) {
	c, second := sql[0], byte(0)
	if len(sql) > 1 {
		second = sql[1]
	}
	switch size = 1; {
	case c <= ' ':
		return tokenSpace, 1
	case c|0x20 == 'e' && second == '\'':
		return tokenValue, 1 + quotedSize(sql[1:], true)
	case isLetter(c):
		for size < len(sql) && (isLetter(sql[size]) || isDigit(sql[size]) || sql[size] == '$') {
			size++
		}
		return tokenWord, size
	case isDigit(c), c == '$' && isDigit(second):
		for size < len(sql) && (isDigit(sql[size]) || sql[size] == '.') {
			size++
		}
		return tokenValue, size
	case c == '\'':
		return tokenValue, quotedSize(sql, false)
	case c == '"':
		return tokenWord, quotedSize(sql, false)
	case c == '$':
		return tokenValue, dollarQuotedSize(sql)
	case c == '-' && second == '-':
		if end := bytes.IndexAny(sql, "\r\n"); end >= 0 {
			return tokenSpace, end
		}
		return tokenSpace, len(sql)
	case c == '/' && second == '*':
		return tokenSpace, commentSize(sql)
	}
	return tokenSymbol, 1
}

func quotedSize(sql []byte, backslashes bool) int {
	for at := 1; at < len(sql); at++ {
		switch {
		case backslashes && sql[at] == '\\', sql[at] == sql[0] && at+1 < len(sql) && sql[at+1] == sql[0]:
			at++
		case sql[at] == sql[0]:
			return at + 1
		}
	}
	return len(sql)
}

func dollarQuotedSize(sql []byte) int {
	end := slices.IndexFunc(sql[1:], func(c byte) bool { return !isLetter(c) && !isDigit(c) })
	if end < 0 || sql[1+end] != '$' {
		return 1
	}
	tag := sql[:end+2]
	if body := bytes.Index(sql[len(tag):], tag); body >= 0 {
		return body + 2*len(tag)
	}
	return len(sql)
}

func commentSize(sql []byte) int {
	for at, depth := 0, 0; at+1 < len(sql); at++ {
		switch string(sql[at : at+2]) {
		case "/*":
			at, depth = at+1, depth+1
		case "*/":
			if at, depth = at+1, depth-1; depth == 0 {
				return at + 1
			}
		}
	}
	return len(sql)
}

// nestedQuery finds the query in a DECLARE, a COPY (...), an EXPLAIN (...) or a PREPARE that has been parsed.
func nestedQuery(text string, of verb) (start, end int) {
	sql, depth := []byte(text), 0
	for at := 0; at < len(sql); {
		_, size := nextToken(sql[at:])
		token := sql[at : at+size]
		switch at += size; {
		case token[0] == '(':
			if depth++; depth == 1 {
				start = at
			}
		case token[0] == ')':
			if depth--; depth == 0 && of == verbCopy {
				return start, at - 1
			} else if depth == 0 && of == verbExplain {
				return at, len(sql)
			}
		case of == verbDeclare && bytes.EqualFold(token, []byte("for")), of == verbPrepare && bytes.EqualFold(token, []byte("as")):
			return at, len(sql)
		}
	}
	return 0, len(sql)
}
