package lake

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestDevHold(t *testing.T) {
	s3, catalog := startS3(t)
	url := startTrino(t, s3, catalog).url
	os.WriteFile("/tmp/lakew/rig", []byte(s3+" "+catalog+" "+url), 0o600)
	for {
		if _, err := os.Stat("/tmp/lakew/rig"); err != nil {
			return
		}
		time.Sleep(time.Second)
	}
}

func TestDev(t *testing.T) {
	f := strings.Fields(string(must(os.ReadFile("/tmp/lakew/rig"))))
	rig{f[0], f[1], f[2]}.run(t)
}
