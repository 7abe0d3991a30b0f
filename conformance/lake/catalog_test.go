package lake

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// guardedCatalog has what SeaweedFS's lacks: a login, a prefix, pages, and a table of another writer.
type guardedCatalog struct {
	mu      sync.Mutex
	changes []string
}

func (c *guardedCatalog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	status, answer := c.answer(r)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, answer)
}

func (c *guardedCatalog) answer(r *http.Request) (status int, text string) {
	id, secret, _ := r.BasicAuth()
	switch request := r.Method + " " + strings.TrimPrefix(r.URL.RequestURI(), "/v1/main/namespaces/shop"); {
	case request == "POST /v1/oauth/tokens" && id == "yoda" && secret == "right-secret":
		return http.StatusOK, `{"access_token": "issued", "token_type": "bearer"}`
	case r.Header.Get("Authorization") != "Bearer issued":
		return http.StatusUnauthorized, fmt.Sprintf(`{"error": "invalid_client", "error_description": %q}`, r.FormValue("client_secret"))
	case request == "GET /v1/config?warehouse=w":
		return http.StatusOK, `{"overrides": {"prefix": "main"}}`
	case request == "GET ":
		return http.StatusOK, "{}"
	case request == "GET /tables":
		return http.StatusOK, `{"identifiers": [{"name": "theirs"}], "next-page-token": "2"}`
	case request == "GET /tables?pageToken=2":
		return http.StatusOK, `{"identifiers": [{"name": "taken"}]}`
	case request == "GET /tables/theirs" || request == "GET /tables/taken":
		return http.StatusOK, `{"metadata": {"schemas": [{"fields": [{"id": 1, "type": {"type": "list"}}]}]}}`
	case r.Method == http.MethodGet:
		return http.StatusNotFound, "{}"
	default:
		c.changes = append(c.changes, request)
		return http.StatusOK, "{}"
	}
}

func TestACatalogsLoginAndOtherTables(t *testing.T) {
	t.Parallel()
	catalog := &guardedCatalog{}
	server := httptest.NewServer(catalog)
	defer server.Close()
	dir := t.TempDir()
	proxytest.MustRun(t, dir, "exec", "--sync-mode", "temporal", "CREATE TABLE taken AS SELECT 1 AS id")
	for _, attempt := range [][2]string{
		{"credential = 'yoda:wrong-secret'", "the credential was refused"}, {"token = 'wrong-secret'", "401"}, {"credential = 'wrong-secret'", "id:secret"},
		{"credential = 'yoda:right-secret'", "table taken: the catalog has a table of that name"},
	} {
		config := fmt.Sprintf("[lake]\ncatalog = '%s'\nwarehouse = 'w'\nnamespace = 'shop'\n%s\n", server.URL, attempt[0])
		must(0, os.WriteFile(filepath.Join(dir, "htap.toml"), []byte(config), 0o600))
		if _, stderr, err := proxytest.Run(t, dir, "export", "--to", "out"); err == nil || !strings.Contains(stderr, attempt[1]) || strings.Contains(stderr, "-secret") {
			t.Errorf("with %s, want an error that says %q and has no secret, got %v: %s", attempt[0], attempt[1], err, stderr)
		}
		if rows := must(localShelf(filepath.Join(dir, "out")).table("public/taken")).rows; len(rows) != 1 {
			t.Errorf("without the catalog, the lake has %v", rows)
		}
	}
	if want := []string{"POST /tables", "POST /tables/taken_history"}; !slices.Equal(catalog.changes, want) {
		t.Errorf("the catalog got %q, want %q", catalog.changes, want)
	}
}
