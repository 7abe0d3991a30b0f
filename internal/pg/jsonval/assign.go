package jsonval

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// maxPadding bounds the nulls with which an assignment may lengthen an array.
const maxPadding = 1 << 24

// Assign is UPDATE's SET d[a][b] = value. Unlike an Edit, it makes what is missing on the way, and pads arrays with nulls.
func (d Doc) Assign(path []string, value Doc) (Doc, error) { return d.assign(path, 0, value) }

// assign takes an empty d for a place that does not exist yet.
func (d Doc) assign(path []string, level int, value Doc) (_ Doc, err error) {
	if level == len(path) {
		return value, nil
	}
	at, isIndex := parseIndex(path[level])
	switch {
	case d == "" && !isIndex, d != "" && d.Kind() == Object:
		var members []member
		if d != "" {
			members = d.memberList()
		}
		if at = slices.IndexFunc(members, func(m member) bool { return m.key == path[level] }); at < 0 {
			at, members = len(members), append(members, member{key: path[level]})
		}
		if members[at].value, err = members[at].value.assign(path, level+1, value); err != nil {
			return "", err
		}
		return objectOf(members), nil
	case d != "" && d.IsScalar():
		return "", pgerr.New(codes.InvalidParameterValue, "cannot replace existing key").
			WithDetail("The path assumes key is a composite object, but it is a scalar value.")
	case !isIndex:
		return "", pgerr.New(codes.InvalidTextRepresentation, `path element at position %d is not an integer: "%s"`, level+1, path[level])
	}
	var elements []Doc
	if d == "" {
		at = max(at, 0)
	} else if elements = slices.Collect(d.Elements()); at < 0 {
		at += len(elements)
	}
	switch {
	case at < 0:
		return "", pgerr.New(codes.InvalidParameterValue, "path element at position %d is out of range: %s", level+1, path[level])
	case at-len(elements) > maxPadding:
		return "", pgerr.New(codes.ProgramLimitExceeded, "the assignment would add more than %d elements to a jsonb array", maxPadding)
	case at >= len(elements):
		elements = append(append(elements, slices.Repeat([]Doc{"null"}, at-len(elements))...), "")
	}
	if elements[at], err = elements[at].assign(path, level+1, value); err != nil {
		return "", err
	}
	return ArrayOf(elements), nil
}
