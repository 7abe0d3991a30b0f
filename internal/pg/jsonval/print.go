package jsonval

// Layout is the white space with which a value is printed.
type Layout struct{ comma, colon, indent string }

// The layouts that Postgres uses.
var (
	Compact = Layout{comma: ",", colon: ":"}
	Spaced  = Layout{comma: ", ", colon: ": "}
	pretty  = Layout{comma: ",", colon: ": ", indent: "    "}
)

// StripNulls prints d without the object members whose value is null.
func (d Doc) StripNulls(layout Layout) Doc {
	return Doc(printer{Layout: layout, stripNulls: true}.append(nil, d, 0))
}

// Pretty prints d as jsonb_pretty does.
func (d Doc) Pretty() string { return string(printer{Layout: pretty}.append(nil, d, 0)) }

type printer struct {
	Layout
	stripNulls bool
}

func (p printer) append(dst []byte, d Doc, depth int) []byte {
	switch {
	case d.Kind() == String:
		return AppendString(dst, d.Unquote())
	case d.IsScalar():
		return append(dst, d...)
	}
	dst = append(dst, d[0])
	separator := ""
	startItem := func() {
		dst, separator = p.newLine(append(dst, separator...), depth+1), p.comma
	}
	for element := range d.Elements() {
		startItem()
		dst = p.append(dst, element, depth+1)
	}
	for key, value := range d.Members() {
		if !p.stripNulls || value.Kind() != Null {
			startItem()
			dst = p.append(append(AppendString(dst, key), p.colon...), value, depth+1)
		}
	}
	return append(p.newLine(dst, depth), d[len(d)-1])
}

func (p printer) newLine(dst []byte, depth int) []byte {
	if p.indent == "" {
		return dst
	}
	dst = append(dst, '\n')
	for range depth {
		dst = append(dst, p.indent...)
	}
	return dst
}
