package traits

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// findOrder returns the order that gave sorted, or else why there is none at hand.
func findOrder(def definition, sorted []string) (order pgtypes.Collation, why string) {
	name, version := def.Name, def.Version
	switch {
	case def.Provider == icuProvider:
		return findICUOrder(def, sorted)
	case slices.IsSorted(sorted):
		return nil, ""
	}
	local := openLocale(name)
	switch {
	case local == nil:
		return nil, fmt.Sprintf("the upstream's locale %s is not installed on the proxy's machine", name)
	case version != "" && version != libcVersion():
		return nil, fmt.Sprintf("the upstream's collation has version %q, and the proxy's C library has %q", version, libcVersion())
	}
	for _, order := range []pgtypes.Collation{local, newSkipping(local)} {
		if slices.IsSortedFunc(sorted, comparison(order)) {
			return order, ""
		}
	}
	return nil, fmt.Sprintf("the locale %s orders text differently on the proxy's machine", name)
}

func findICUOrder(def definition, sorted []string) (order pgtypes.Collation, why string) {
	if def.Rules != "" {
		return nil, "the upstream has added rules of its own to the ICU locale " + def.Name
	}
	why = fmt.Sprintf("the proxy's machine has no ICU library in which the locale %s has version %q", def.Name, def.Version)
	for _, local := range openICU(def.Name, def.Version) {
		if slices.IsSortedFunc(sorted, comparison(local)) {
			return local, ""
		}
		why = fmt.Sprintf("the ICU locale %s orders text differently on the proxy's machine", def.Name)
	}
	return nil, why
}

func comparison(order pgtypes.Collation) func(a, b string) int {
	env := &pgtypes.Env{Collation: order}
	return func(a, b string) int {
		return pgtypes.Compare(env, pgtypes.Text, pgtypes.TextValue(a), pgtypes.TextValue(b))
	}
}

// sampleTexts mixes the characters that collations, and their versions, treat differently.
func sampleTexts() []string {
	alphabet := []rune("aAbBcChHiIlLsSvVwWyYzZ019 _-.,'/@+$%(äÄåÅæçéÉèñÑöÖøßüÜıİłšžαΩжЯאبあア中文한€😀’“״")
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{"", "ch", "ll", "aa", "ss"}
	for _, r := range alphabet {
		texts = append(texts, string(r))
	}
	// From a few characters, many texts differ only in case, accents or punctuation.
	alphabets := [][]rune{alphabet, []rune("aAä1 ."), []rune("e1-é\u0301"), []rune("中a1 ")}
	for i := range 4000 {
		from := alphabets[i%len(alphabets)]
		text := make([]rune, 2+random.IntN(4))
		for at := range text {
			text[at] = from[random.IntN(len(from))]
		}
		texts = append(texts, string(text))
	}
	return texts
}
