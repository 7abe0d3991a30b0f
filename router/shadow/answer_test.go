package shadow

import (
	"math"
	"strings"
	"testing"
)

func answerOf(text string) *Answer {
	a := &Answer{}
	for row := range strings.FieldsSeq(text) {
		a.Add(strings.Split(row, ","))
	}
	return a
}

func TestAgree(t *testing.T) {
	key, name, float := column{at: 0}, column{at: 1}, column{at: 0, tolerance: 1e-9}
	unordered := form{columns: []column{key, name}, limit: math.MaxInt64}
	ordered := form{columns: unordered.columns, order: []column{key}, limit: math.MaxInt64}
	top3 := form{columns: unordered.columns, order: ordered.order, limit: 3}
	page := form{columns: unordered.columns, order: ordered.order, limit: math.MaxInt64, skips: true}
	floats := form{columns: []column{name, float}, limit: math.MaxInt64}
	for _, c := range []struct {
		form  form
		a, b  string
		agree bool
	}{
		{unordered, "1,a 2,b", "2,b 1,a", true},
		{unordered, "1,a 1,a 2,b", "1,a 2,b 2,b", false},
		{unordered, "1,a", "1,a 2,b", false},
		{ordered, "1,a 2,b", "2,b 1,a", false},
		{ordered, "1,a 1,b 2,c", "1,b 1,a 2,c", true},
		{top3, "1,a 2,b 2,c", "1,a 2,d 2,e", true},
		{top3, "1,a 2,b 2,c", "1,x 2,b 2,c", false},
		{top3, "1,a 2,b", "1,a 2,x", false},
		{page, "1,a 2,b", "1,x 2,b", true},
		{page, "1,a 2,b", "1,a 2,x", false},
		{floats, "0.30000000000000004,a 10,a NaN,b", "NaN,b 9.999999999999998,a 0.3,a", true},
		{floats, "0.3,a", "0.3001,a", false},
		{floats, "Infinity,a", "1,a", false},
		{floats, Null + ",a", "0,a", false},
	} {
		if got := c.form.agree(answerOf(c.a), answerOf(c.b)); got != c.agree {
			t.Errorf("%q and %q under %+v: got %t", c.a, c.b, c.form, got)
		}
	}
}
