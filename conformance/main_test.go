package conformance

import (
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestMain(m *testing.M) { os.Exit(proxytest.Main(m)) }
