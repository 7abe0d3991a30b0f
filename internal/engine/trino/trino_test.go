package trino

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// open returns a client of a server that behaves as a real coordinator cannot be made to.
func open(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := Open(strings.Replace(server.URL, "://", "://test@", 1) + "?catalog=lake")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestAQueryThatIsGivenUpIsStoppedWithoutWaiting(t *testing.T) {
	const rows = `, "columns": [{"name": "n", "type": "bigint", "typeSignature": {"rawType": "bigint"}}], "data": [[1]]`
	errEnough := errors.New("enough")
	for name, page := range map[string]string{"before its first row": "", "between pages": rows} {
		t.Run(name, func(t *testing.T) {
			ctx, giveUp := context.WithCancelCause(t.Context())
			defer giveUp(nil)
			stopped, returned := make(chan struct{}, 2), make(chan struct{})
			var requests atomic.Int64
			client := open(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodDelete {
					stopped <- struct{}{}
					<-returned
				} else if requests.Add(1) == 3 && page == "" {
					giveUp(errEnough)
				}
				_, _ = fmt.Fprintf(w, `{"id": "q", "nextUri": "http://%s/v1/statement/executing/q"%s}`, r.Host, page)
			})
			if err := client.Query(ctx, "SELECT 1", func([]any) error { return errEnough }); err == nil {
				t.Error("the query has a result")
			}
			close(returned)
			select {
			case <-stopped:
			case <-time.After(time.Minute):
				t.Error("the query was not stopped")
			}
		})
	}
}

func TestAnotherServersAnswerIsNoEmptyResult(t *testing.T) {
	client := open(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"status": "ok"}`) })
	if err := client.Query(t.Context(), "SELECT 1", func([]any) error { return nil }); !errors.Is(err, errNoResult) {
		t.Errorf("got %v", err)
	}
}
