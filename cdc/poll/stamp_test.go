package poll

import (
	"testing"
	"time"
)

func TestTimesAreReadInEverySpelling(t *testing.T) {
	for text, want := range map[string]string{
		"99999999999":                   "5138-11-16T09:46:39Z",
		"100000000000":                  "1973-03-03T09:46:40Z",
		"1700000000123456":              "2023-11-14T22:13:20.123456Z",
		"1700000000123456789":           "2023-11-14T22:13:20.123456Z",
		"1700000000.000001":             "2023-11-14T22:13:20.000001Z",
		"1.7000000005e+09":              "2023-11-14T22:13:20.5Z",
		"-0.5":                          "1969-12-31T23:59:59.5Z",
		"2023-11-14":                    "2023-11-14T00:00:00Z",
		"2023-11-14T22:13:20+0530":      "2023-11-14T16:43:20Z",
		"2023/11/14 22:13":              "2023-11-14T22:13:00Z",
		"2023-11-14 22:13:20 -0800 PST": "2023-11-15T06:13:20Z",
		"Tue, 14 Nov 2023 22:13:20 GMT": "2023-11-14T22:13:20Z",
	} {
		if at, readable := unit(0).instant(text); !readable || timeOf(at).Format(time.RFC3339Nano) != want {
			t.Errorf("%s: got %s, %t, want %s", text, at, readable, want)
		}
	}
	for _, text := range []string{"", "NULL", "now", "infinity", "2023-02-30", "12 apples", "-999999999999999", "1e300", "20000-01-01"} {
		if at, readable := unit(0).instant(text); readable {
			t.Errorf("%q was read as %s", text, at)
		}
	}
	if at, readable := unit(time.Second).instant("9000000000000000000"); readable {
		t.Errorf("an overflow was read as %s", at)
	}
}
