package logical

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

var merges = flag.Int("merges", 20, "how many updates of a large row are merged one by one")

func TestALargeUnchangedValueIsNotMultiplied(t *testing.T) {
	const document = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 6250) n)"
	const updates = "DO 'BEGIN FOR i IN 1..2500 LOOP UPDATE doc SET n = n + 1 WHERE id = %d; %s END LOOP; END'"
	for name, settings := range map[string]string{"limited": "[engine]\nmemory_limit = '512MB'", "default": ""} {
		t.Run(name, func(t *testing.T) {
			p := preparePair(t, pgtest.Shared(t), "CREATE TABLE doc (id int PRIMARY KEY, n int, body text); INSERT INTO doc VALUES (1, 0, "+document+")")
			p.serve(settings)
			p.ask("SELECT yoda.sync()")
			p.write(fmt.Sprintf(updates, 1, "COMMIT;"), "INSERT INTO doc SELECT 2, 0, reverse(body) FROM doc; "+fmt.Sprintf(updates, 2, ""))
			for range *merges {
				p.write("UPDATE doc SET n = n + 1 WHERE id = 1")
				p.ask("SELECT yoda.sync()")
			}
			p.agree("SELECT id, n, md5(body) FROM doc ORDER BY id")
			p.expect("SELECT count(*), count(DISTINCT (id, n)), count(body) FROM yoda_history.doc", strings.TrimSpace(strings.Repeat(fmt.Sprint(5002+*merges, " "), 3)))
			p.expect("SELECT md5(body) FROM yoda_history.doc WHERE n = 1234 ORDER BY id", p.onSource("SELECT md5(body) FROM doc ORDER BY id"))
			if peak := p.proxy.PeakMemory(); peak > 600<<20 {
				t.Errorf("the server took %d MB", peak>>20)
			} else {
				t.Logf("the server took %d MB", peak>>20)
			}
		})
	}
}
