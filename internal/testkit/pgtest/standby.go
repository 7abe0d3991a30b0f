package pgtest

import (
	"os"
	"testing"
)

// StartStandby runs a streaming standby of the server, until the test ends.
func (s *Server) StartStandby(t testing.TB) *Server {
	t.Helper()
	standby := &Server{options: s.options, owner: s.owner}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var err error
	standby.Port, err = FreePort()
	must(err)
	standby.DataDir, err = os.MkdirTemp("", "yoda-pgtest-")
	must(err)
	t.Cleanup(standby.destroy)
	if s.owner != nil {
		must(os.Chown(standby.DataDir, int(s.owner.Uid), int(s.owner.Gid)))
	}
	args := []string{"-d", s.URL("postgres"), "-D", standby.DataDir, "--write-recovery-conf", "--checkpoint=fast", "--no-sync"}
	if output, err := standby.command("pg_basebackup", args).CombinedOutput(); err != nil {
		t.Fatalf("pg_basebackup: %v\n%s", err, output)
	}
	must(standby.Resume())
	return standby
}
