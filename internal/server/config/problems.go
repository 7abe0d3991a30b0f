package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	stdunicode "unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/runenames"
)

// decodeText drops a byte order mark, and reads UTF-16 if the mark says so, as Windows tools write it.
func decodeText(text []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), text)
	if err == nil && !utf8.Valid(text) {
		err = errors.New("the file is not UTF-8: save it as UTF-8")
	}
	return text, err
}

// lookalike names the first character of a line that a word processor or a web page may have put for a plain one.
func lookalike(text []byte, line int) string {
	lines := strings.Split(string(text), "\n")
	if line < 1 || line > len(lines) {
		return ""
	}
	for column, r := range []rune(lines[line-1]) {
		if r >= utf8.RuneSelf && stdunicode.In(r, stdunicode.Z, stdunicode.Cf, stdunicode.Pd, stdunicode.Quotation_Mark) {
			return fmt.Sprintf("column %d has a %s (%U): type the plain character in its place", column+1, strings.ToLower(runenames.Name(r)), r)
		}
	}
	return ""
}

func explainDecodeError(file string, text []byte, err error) error {
	if unknown, is := errors.AsType[*toml.StrictMissingError](err); is {
		var problems []error
		for _, missing := range unknown.Errors {
			line, _ := missing.Position()
			problems = append(problems, fmt.Errorf("%s line %d: %s", file, line, explainUnknownKey(missing.Key())))
		}
		return errors.Join(problems...)
	}
	bad, is := errors.AsType[*toml.DecodeError](err)
	if !is {
		return fmt.Errorf("%s: %w", file, err)
	}
	line, _ := bad.Position()
	message := strings.TrimPrefix(bad.Error(), "toml: ")
	if wanted, known := typeAt(bad.Key()); known && len(bad.Key()) > 0 && strings.Contains(message, "cannot decode") {
		message = fmt.Sprintf("%s must be %s", strings.Join(bad.Key(), "."), describeType(wanted))
	} else if stray := lookalike(text, line); stray != "" {
		message += "; " + stray
	}
	return fmt.Errorf("%s line %d: %s", file, line, message)
}

func describeType(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[Duration]():
		return `a duration in quotes, such as "500ms"`
	case t.Kind() == reflect.String:
		return "a string in quotes"
	case t.Kind() == reflect.Bool || t == reflect.TypeFor[*bool]():
		return "true or false"
	case t.Kind() == reflect.Int:
		return "a whole number"
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String:
		return `a list of strings, such as ["a", "b"]`
	case t.Kind() == reflect.Slice:
		return "a list of tables, each under a [[double-bracketed]] header"
	}
	return "a table"
}

// keysOf returns the types of a section's keys.
func keysOf(section reflect.Type) map[string]reflect.Type {
	for section.Kind() == reflect.Pointer || section.Kind() == reflect.Slice {
		section = section.Elem()
	}
	keys := map[string]reflect.Type{}
	for i := 0; section.Kind() == reflect.Struct && i < section.NumField(); i++ {
		if name := section.Field(i).Tag.Get("toml"); name != "" && name != "-" {
			keys[name] = section.Field(i).Type
		}
	}
	return keys
}

func typeAt(path []string) (t reflect.Type, known bool) {
	t = reflect.TypeFor[Config]()
	for _, key := range path {
		if t, known = keysOf(t)[key]; !known {
			return nil, false
		}
	}
	return t, true
}

func explainUnknownKey(path []string) string {
	section, depth := reflect.TypeFor[Config](), 0
	for ; depth < len(path)-1 && keysOf(section)[path[depth]] != nil; depth++ {
		section = keysOf(section)[path[depth]]
	}
	problem := fmt.Sprintf("unknown key %q", strings.Join(path[:depth+1], "."))
	for _, home := range sortedKeys(keysOf(reflect.TypeFor[Config]())) {
		if _, belongs := typeAt([]string{home, path[depth]}); belongs {
			return fmt.Sprintf("%s: it belongs under [%s]", problem, home)
		}
	}
	return fmt.Sprintf("%s: did you mean %q?", problem, nearest(path[depth], sortedKeys(keysOf(section))))
}

func sortedKeys[V any](m map[string]V) []string {
	keys := make([]string, 0, len(m))
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

func nearest(word string, choices []string) string {
	if len(choices) == 0 {
		return ""
	}
	word = strings.ToLower(word)
	return slices.MinFunc(choices, func(a, b string) int {
		return levenshtein.ComputeDistance(word, a) - levenshtein.ComputeDistance(word, b)
	})
}

// checkChoice accepts an empty value, which means the default.
func checkChoice(value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("cannot be %q: did you mean %q? The choices are %s", value, nearest(value, choices), strings.Join(choices, ", "))
}

// checker collects the problems of a file's values, each with its line.
type checker struct {
	file     string
	lines    map[string]int
	problems []error
}

// section is one table of the file. Its path has the positions in lists: tables.0.columns.2.
type section struct {
	*checker
	path string
}

func (c *checker) section(path string) section { return section{c, path} }

func (s section) item(list string, index int) section {
	return section{s.checker, fmt.Sprintf("%s.%d", joinPath(s.path, list), index)}
}

// valid reports a key's problem, if it has one. A missing key is reported at its section's line.
func (s section) valid(key string, problem error) {
	if problem == nil {
		return
	}
	line, written := s.lines[joinPath(s.path, key)]
	if !written {
		line = s.lines[s.path]
	}
	s.problems = append(s.problems, fmt.Errorf("%s line %d: %s %w", s.file, line, key, problem))
}

func (s section) require(key string, holds bool, problem string) {
	if !holds {
		s.valid(key, errors.New(problem))
	}
}

func (s section) oneOf(key, value string, choices ...string) {
	s.valid(key, checkChoice(value, choices...))
}
