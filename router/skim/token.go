package skim

import (
	"bytes"
	"slices"
)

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
// backslashes is set if they escape in every string, and not only in E'...'.
func nextToken(sql []byte, backslashes bool) (kind tokenKind, size int) {
	at := func(i int) byte {
		if i < len(sql) {
			return sql[i]
		}
		return 0
	}
	switch c, second := sql[0], at(1); {
	case c <= ' ':
		return tokenSpace, 1
	case second == '\'' && c|0x20 == 'e':
		return tokenValue, 1 + stringSize(sql[1:], true)
	case second == '\'' && (c|0x20 == 'b' || c|0x20 == 'x'):
		return tokenValue, 1 + stringSize(sql[1:], false)
	case second == '&' && c|0x20 == 'u' && at(2) == '\'':
		return tokenValue, 2 + stringSize(sql[2:], false)
	case second == '&' && c|0x20 == 'u' && at(2) == '"':
		return tokenWord, 2 + quotedSize(sql[2:], false)
	case isLetter(c):
		for size = 1; isLetter(at(size)) || isDigit(at(size)) || at(size) == '$'; size++ {
		}
		return tokenWord, size
	case c == '$' && isDigit(second):
		for size = 1; isDigit(at(size)); size++ {
		}
		return tokenValue, size
	case isDigit(c), c == '.' && isDigit(second):
		return tokenValue, numberSize(sql)
	case c == '\'':
		return tokenValue, stringSize(sql, backslashes)
	case c == '"':
		return tokenWord, quotedSize(sql, false)
	case c == '$':
		return tokenValue, dollarQuotedSize(sql)
	case c == '-' && second == '-':
		return tokenSpace, lineSize(sql)
	case c == '/' && second == '*':
		return tokenSpace, commentSize(sql)
	}
	return tokenSymbol, 1
}

func numberSize(sql []byte) int {
	decimal := len(sql) < 2 || sql[0] != '0' || !bytes.ContainsAny(sql[1:2], "xXoObB")
	mayHavePoint := decimal
	for at, c := range sql {
		switch {
		case c == '.' && mayHavePoint:
			mayHavePoint = false
		case (c == '+' || c == '-') && decimal && sql[at-1]|0x20 == 'e':
		case isLetter(c):
			mayHavePoint = mayHavePoint && c == '_'
		case !isDigit(c):
			return at
		}
	}
	return len(sql)
}

// stringSize includes the parts that continue a string on later lines.
func stringSize(sql []byte, backslashes bool) int {
	end := quotedSize(sql, backslashes)
	for at, newLine := end, false; at < len(sql); {
		switch c := sql[at]; {
		case c <= ' ':
			at, newLine = at+1, newLine || c == '\n' || c == '\r'
		case bytes.HasPrefix(sql[at:], []byte("--")):
			at += lineSize(sql[at:])
		case c == '\'' && newLine:
			end = at + quotedSize(sql[at:], backslashes)
			at, newLine = end, false
		default:
			return end
		}
	}
	return end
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

func lineSize(sql []byte) int {
	if end := bytes.IndexAny(sql, "\r\n"); end >= 0 {
		return end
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
