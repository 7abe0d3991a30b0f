package render

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/text/width"
)

// measuredRows is how many rows set the columns' widths. Later ones are streamed, and may stick out.
const measuredRows = 10000

// Table prints aligned columns in psql's manner, with NULL as an empty cell.
func Table(out *bufio.Writer, result *pgconn.ResultReader) {
	fields := slices.Clone(result.FieldDescriptions())
	header, widths := make([]string, len(fields)), make([]int, len(fields))
	for i, field := range fields {
		header[i] = Visible(field.Name)
	}
	lines := [][]string{header}
	for len(lines) <= measuredRows && result.NextRow() {
		lines = append(lines, cells(result.Values()))
	}
	if len(lines) == 1 {
		if _, err := result.Close(); err != nil {
			return
		}
	}
	for _, line := range lines {
		for i, cell := range line {
			widths[i] = max(widths[i], displayWidth(cell))
		}
	}
	printLine := func(line []string) {
		for i, cell := range line {
			padding := strings.Repeat(" ", max(0, widths[i]-displayWidth(cell)))
			if line[i] = cell + padding; isNumber(fields[i].DataTypeOID) {
				line[i] = padding + cell
			}
		}
		fmt.Fprintln(out, strings.TrimRight(" "+strings.Join(line, " | "), " "))
	}
	rules := make([]string, len(widths))
	for i, w := range widths {
		rules[i] = strings.Repeat("-", w+2)
	}
	printLine(header)
	fmt.Fprintln(out, strings.Join(rules, "+"))
	count := len(lines) - 1
	for _, line := range lines[1:] {
		printLine(line)
	}
	for ; result.NextRow(); count++ {
		printLine(cells(result.Values()))
	}
	if _, err := result.Close(); err == nil && count == 1 {
		fmt.Fprintln(out, "(1 row)")
	} else if err == nil {
		fmt.Fprintf(out, "(%d rows)\n", count)
	}
}

func cells(values [][]byte) []string {
	line := make([]string, len(values))
	for i, value := range values {
		line[i] = Visible(string(value))
	}
	return line
}

// Visible spells out control characters, which would break the layout or drive the terminal.
func Visible(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

func displayWidth(text string) (columns int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}
