package config

import (
	"strings"
	"testing"
)

// FuzzConfig checks that a file is accepted, or refused in a message that names it.
func FuzzConfig(f *testing.F) {
	f.Add([]byte("\ufeff[server]\r\nmax_message_size = '1MB'\r\n[engine]\r\nsync_interval = '2d'\r\n[[users]]\r\nname = 'a'\r\n[[roles]]\r\nroute = 'olap'"))
	f.Add([]byte("[[tables]]\nname = 't'\nddl = '''CREATE TABLE t (id INTEGER PRIMARY KEY)'''\n[[tables.columns]]\nname = 'id'\ntype = 'decimal128(5,2)'"))
	f.Add([]byte("sidecar = {source = 'host=db', delete_detection = 'full_diff:3', tables = [{table_name = 'a.b', primary_key = ['id']}]}"))
	f.Add([]byte("\xff\xfe[\x00e\x00]\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := Parse("htap.toml", text); err != nil && !strings.HasPrefix(err.Error(), "htap.toml") {
			t.Fatal(err)
		}
	})
}
