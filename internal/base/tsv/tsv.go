// Package tsv reads the tab-separated tables that are generated from Postgres and embedded in the binary.
package tsv

import (
	"iter"
	"strconv"
	"strings"
)

// Row is the fields of one line.
type Row []string

// Rows yields each line that is not a comment, which starts with "# ".
func Rows(table string) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for line := range strings.Lines(table) {
			if !strings.HasPrefix(line, "# ") && !yield(strings.Split(strings.TrimSuffix(line, "\n"), "\t")) {
				return
			}
		}
	}
}

// Int reads a field as an integer. The tables are generated, so a bad one is a bug.
func (r Row) Int(field int) int {
	n, err := strconv.Atoi(r[field])
	if err != nil {
		panic("embedded table: " + err.Error())
	}
	return n
}

// Bool reads a field as Postgres prints a boolean.
func (r Row) Bool(field int) bool { return r[field] == "t" }

// List splits a field at its spaces.
func (r Row) List(field int) Row { return strings.Fields(r[field]) }
