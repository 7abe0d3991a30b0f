package regexfn

import (
	"strings"
	"unicode/utf8"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgregex"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func operator(options pgregex.Flags, wanted bool) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		re, err := compile(call, args[1].Text(), options)
		if err != nil {
			return pgtypes.Null, err
		}
		found, err := re.Matches(call.Ctx, args[0].Text())
		return pgtypes.BoolValue(found == wanted), err
	}
}

func like(r request) (pgtypes.Value, error) {
	found, err := r.re.Matches(r.call.Ctx, r.text)
	return pgtypes.BoolValue(found), err
}

// all returns up to limit matches from the start position on, or every one if limit is negative.
func (r request) all(limit int) ([][]pgregex.Span, error) {
	offset := 0
	for range r.start - 1 {
		if offset == len(r.text) {
			return nil, nil
		}
		_, size := utf8.DecodeRuneInString(r.text[offset:])
		offset += size
	}
	return r.re.Find(r.call.Ctx, r.text, offset, limit)
}

// chosen returns the nth match if there is one, or every match.
func (r request) chosen() ([][]pgregex.Span, error) {
	if r.nth == 0 {
		return r.all(-1)
	}
	found, err := r.all(r.nth)
	if len(found) < r.nth {
		return nil, err
	}
	return found[r.nth-1:], nil
}

// captures returns the groups of a match. A pattern without groups captures its whole match.
func captures(match []pgregex.Span) []pgregex.Span { return match[min(1, len(match)-1):] }

func (r request) textOf(span pgregex.Span) pgtypes.Value {
	if span.Start < 0 {
		return pgtypes.Null
	}
	return pgtypes.TextValue(r.text[span.Start:span.End])
}

// captureArrays returns a text array for each chosen match.
func (r request) captureArrays() ([]pgtypes.Value, error) {
	found, err := r.chosen()
	arrays := make([]pgtypes.Value, len(found))
	for i, match := range found {
		var texts []pgtypes.Value
		for _, span := range captures(match) {
			texts = append(texts, r.textOf(span))
		}
		arrays[i] = pgtypes.ArrayValue(r.call.Result, texts)
	}
	return arrays, err
}

func match(r request) (pgtypes.Value, error) {
	arrays, err := r.captureArrays()
	if len(arrays) == 0 {
		return pgtypes.Null, err
	}
	return arrays[0], nil
}

func matches(r request) (pgtypes.Rows, error) {
	arrays, err := r.captureArrays()
	return pgtypes.Array{Elems: arrays}.Rows(), err
}

func count(r request) (pgtypes.Value, error) {
	found, err := r.all(-1)
	return pgtypes.IntValue(int64(len(found))), err
}

// locate returns the span of the chosen match or of its chosen group.
func (r request) locate() (span pgregex.Span, found bool, err error) {
	chosen, err := r.chosen()
	if len(chosen) == 0 {
		return span, false, err
	}
	if r.subexpr == 0 {
		return chosen[0][0], true, nil
	}
	if groups := captures(chosen[0]); r.subexpr <= len(groups) {
		span = groups[r.subexpr-1]
		return span, span.Start >= 0, nil
	}
	return span, false, nil
}

func instr(r request) (pgtypes.Value, error) {
	span, found, err := r.locate()
	if !found {
		return pgtypes.IntValue(0), err
	}
	offset := span.Start
	if r.endOption == 1 {
		offset = span.End
	}
	return pgtypes.IntValue(int64(utf8.RuneCountInString(r.text[:offset]) + 1)), nil
}

func substr(r request) (pgtypes.Value, error) {
	span, found, err := r.locate()
	if !found {
		return pgtypes.Null, err
	}
	return r.textOf(span), nil
}

func substring(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	r, err := newRequest(call, "substring", args, nil)
	if err != nil {
		return pgtypes.Null, err
	}
	r.subexpr = 1
	return substr(r)
}

// pieces splits the text. Empty matches at either end, or right after another match, do not split.
func (r request) pieces() ([]pgtypes.Value, error) {
	found, err := r.all(-1)
	var pieces []pgtypes.Value
	pos := 0
	for _, match := range found {
		if whole := match[0]; whole.Start < len(r.text) && whole.End > pos {
			pieces, pos = append(pieces, pgtypes.TextValue(r.text[pos:whole.Start])), whole.End
		}
	}
	return append(pieces, pgtypes.TextValue(r.text[pos:])), err
}

func splitToArray(r request) (pgtypes.Value, error) {
	pieces, err := r.pieces()
	return pgtypes.ArrayValue(r.call.Result, pieces), err
}

func splitToTable(r request) (pgtypes.Rows, error) {
	pieces, err := r.pieces()
	return pgtypes.Array{Elems: pieces}.Rows(), err
}

func replaceWithFlags(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if letters := args[3].Text(); letters != "" && letters[0] >= '0' && letters[0] <= '9' {
		return pgtypes.Null, invalidOption(letters[:1]).
			WithHint("If you meant to use regexp_replace() with a start parameter, cast the fourth argument to integer explicitly.")
	}
	r, err := newRequest(call, "regexp_replace", args, []parameter{flags})
	if err != nil {
		return pgtypes.Null, err
	}
	return replace(r)
}

func replace(r request) (pgtypes.Value, error) {
	found, err := r.chosen()
	if len(found) == 0 {
		return pgtypes.TextValue(r.text), err
	}
	var out strings.Builder
	pos := 0
	for _, match := range found {
		out.WriteString(r.text[pos:match[0].Start])
		r.writeReplacement(&out, match)
		pos = match[0].End
	}
	out.WriteString(r.text[pos:])
	return pgtypes.TextValue(out.String()), nil
}

// writeReplacement expands \1 to \9, \& and \\. Any other backslash stands for itself.
func (r request) writeReplacement(out *strings.Builder, match []pgregex.Span) {
	for rest := r.replacement; rest != ""; rest = rest[1:] {
		if rest[0] == '\\' && len(rest) > 1 {
			if group := strings.IndexByte("&123456789", rest[1]); group >= 0 {
				if rest = rest[1:]; group < len(match) {
					out.WriteString(r.textOf(match[group]).Text())
				}
				continue
			}
			if rest[1] == '\\' {
				rest = rest[1:]
			}
		}
		out.WriteByte(rest[0])
	}
}
