package watermark

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// TestAFullDiskIsAnError runs itself again in namespaces of its own, where it can mount a small file system.
func TestAFullDiskIsAnError(t *testing.T) {
	const variable = "YODA_TEST_SMALL_DISK"
	disk := os.Getenv(variable)
	if disk == "" {
		child := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+t.TempDir())
		child.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		if output, err := child.CombinedOutput(); child.ProcessState == nil || strings.Contains(string(output), "--- SKIP") {
			t.Skipf("this system allows no mount of the test's own: %v\n%s", err, output)
		} else if err != nil {
			t.Fatalf("%v\n%.1000s", err, output)
		}
		return
	}
	if err := syscall.Mount("small", disk, "tmpfs", 0, "size=16m"); err != nil {
		t.Skip(err)
	}
	dir, filler := filepath.Join(disk, "marks"), filepath.Join(disk, "filler")
	expectFull := func(what string, err error) {
		t.Helper()
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("%s: %v", what, err)
		}
	}
	store := open(t, dir)
	if err := store.Save("orders", Mirror{"a", 1}, 7); err != nil {
		t.Fatal(err)
	}
	expectFull("filling the disk", os.WriteFile(filler, make([]byte, 16<<20), 0o600))
	for i := range 200 {
		_ = store.Save(fmt.Sprint("table", i), Mirror{"a", 2}, 8) // These outgrow the page that the first save has touched.
	}
	expectFull("saving", store.Save("orders", Mirror{"a", 2}, 8))
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}
	expectFull("filling it again", os.WriteFile(filler, make([]byte, 16<<20), 0o600))
	_, err := Open[int64](dir)
	expectFull("opening", err)
	if err := os.Remove(filler); err != nil {
		t.Fatal(err)
	}
	if mark, err := open(t, dir).Load("orders", Mirror{"a", 2}); err != nil || mark == nil || *mark != 7 {
		t.Errorf("got %v, %v", mark, err)
	}
}
