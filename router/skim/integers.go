package skim

// maxDigits keeps a literal within integer's range, so that its type does not depend on its value.
const maxDigits = 9

// Integer is a literal of type integer, without its sign.
type Integer struct {
	Start int
	Value int64
}

// Mask is a statement with its integers apart. Two statements with one Text differ in nothing else.
type Mask struct {
	Text     []byte
	Integers []Integer
	// Values is what Skimmer.Values would be.
	Values Hash
}

// Read replaces the mask by that of sql, in which backslashes must have their standard meaning.
func (m *Mask) Read(sql []byte) {
	m.Text, m.Integers, m.Values = m.Text[:0], m.Integers[:0], 0
	for at := 0; at < len(sql); {
		kind, size := nextToken(sql[at:], false)
		token := sql[at : at+size]
		if kind == tokenValue {
			m.Values = m.Values.With(token)
		}
		if value, is := integerOf(token); is {
			m.Text, m.Integers = append(m.Text, 0), append(m.Integers, Integer{at, value}) // No statement has a zero byte.
		} else {
			m.Text = append(m.Text, token...)
		}
		at += size
	}
}

func integerOf(token []byte) (value int64, is bool) {
	for _, c := range token {
		if !isDigit(c) {
			return 0, false
		}
		value = 10*value + int64(c-'0')
	}
	return value, len(token) <= maxDigits
}
