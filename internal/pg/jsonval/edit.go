package jsonval

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Action is what an Edit does at the end of its path.
type Action uint8

// The actions. Those from Set on add a value that is missing.
const (
	Delete Action = iota
	Replace
	Set
	InsertBefore
	InsertAfter
)

// Edit is a change to one place in a jsonb value.
type Edit struct {
	Action Action
	// Path holds keys and array indexes. A nil step is SQL's NULL, which is an error once it is reached.
	Path  []*string
	Value Doc
}

// Apply returns d after the change. A path that leads nowhere changes nothing.
func (e Edit) Apply(d Doc) (Doc, error) {
	if len(e.Path) == 0 || e.Action < Set && d.Len() == 0 {
		return d, nil
	}
	return e.apply(d, 0)
}

func (e Edit) apply(d Doc, level int) (Doc, error) {
	if e.Path[level] == nil {
		return "", pgerr.New(codes.NullValueNotAllowed, "path element at position %d is null", level+1)
	}
	switch d.Kind() {
	case Object:
		members, err := e.applyToMembers(d.memberList(), level)
		return objectOf(members), err
	case Array:
		elements, err := e.applyToElements(slices.Collect(d.Elements()), level)
		return ArrayOf(elements), err
	}
	return d, nil
}

func (e Edit) applyToMembers(members []member, level int) (_ []member, err error) {
	key, last := *e.Path[level], level == len(e.Path)-1
	switch i := slices.IndexFunc(members, func(m member) bool { return m.key == key }); {
	case i < 0:
		if last && e.Action >= Set {
			members = append(members, member{key, e.Value})
		}
	case !last:
		members[i].value, err = e.apply(members[i].value, level+1)
	case e.Action == Delete:
		members = slices.Delete(members, i, i+1)
	case e.Action >= InsertBefore:
		err = pgerr.New(codes.InvalidParameterValue, "cannot replace existing key").
			WithHint("Try using the function jsonb_set to replace key value.")
	default:
		members[i].value = e.Value
	}
	return members, err
}

func (e Edit) applyToElements(elements []Doc, level int) (_ []Doc, err error) {
	i, valid := parseIndex(*e.Path[level])
	if !valid {
		return nil, pgerr.New(codes.InvalidTextRepresentation,
			`path element at position %d is not an integer: "%s"`, level+1, *e.Path[level])
	}
	if i < 0 {
		i += len(elements)
	}
	switch last := level == len(e.Path)-1; {
	case i < 0 || i >= len(elements):
		if last && e.Action >= Set {
			elements = slices.Insert(elements, min(max(i, 0), len(elements)), e.Value)
		}
	case !last:
		elements[i], err = e.apply(elements[i], level+1)
	case e.Action == Delete:
		elements = slices.Delete(elements, i, i+1)
	case e.Action == InsertBefore:
		elements = slices.Insert(elements, i, e.Value)
	case e.Action == InsertAfter:
		elements = slices.Insert(elements, i+1, e.Value)
	default:
		elements[i] = e.Value
	}
	return elements, err
}
