package temporal

import (
	"slices"
	"testing"
)

func TestGaps(t *testing.T) {
	gaps := Gaps{}.Open(Beginning).Close(10).Open(20).Open(25).Close(30).Close(35)
	for at, covered := range map[Instant]bool{Beginning: false, 9: false, 10: true, 20: true, 21: false, 29: false, 30: true, Forever: true} {
		if err := gaps.Check("t", Period{First: at, Last: at}); (err == nil) != covered {
			t.Errorf("at %d: %v", at, err)
		}
	}
	if err := gaps.Check("t", Period{First: 0, Last: 15}); err != nil {
		t.Errorf("a period that is partly covered: %v", err)
	}
	for start, want := range map[Instant]Gaps{5: gaps, 15: {{Beginning, 15}, {20, 30}}, 25: {{Beginning, 30}}} {
		if got := gaps.StartingAt(start); !slices.Equal(got, want) {
			t.Errorf("starting at %d: got %v, want %v", start, got, want)
		}
	}
}

func TestAddedGapsStayInOrderAndApart(t *testing.T) {
	gaps := Gaps{{After: Beginning, Until: 10}, {After: 20, Until: 30}, {After: 40, Until: 50}}
	for added, want := range map[Gap]Gaps{
		{After: 12, Until: 13}:      gaps,
		{After: 22, Until: 28}:      gaps,
		{After: 30, Until: 40}:      {gaps[0], gaps[1], {After: 30, Until: 40}, gaps[2]},
		{After: 29, Until: 41}:      {gaps[0], {After: 20, Until: 50}},
		{After: 15, Until: Forever}: {gaps[0], {After: 15, Until: Forever}},
	} {
		if got := gaps.Add(added); !slices.Equal(got, want) {
			t.Errorf("adding %v gives %v, want %v", added, got, want)
		}
	}
}
