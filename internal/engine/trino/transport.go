package trino

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trinodb/trino-go-client/trino"
)

const (
	// A coordinator answers each request within seconds, however long its query runs.
	silenceTime = 30 * time.Second
	cancelTime  = 5 * time.Second
)

// transport stops queries in the background. The driver would wait for that, and forgets it if a query is given up between two pages.
type transport struct {
	*http.Transport
	cancels sync.WaitGroup
}

// newTransport takes the settings that the driver would make its own from.
func newTransport(config *trino.Config) (_ *transport, err error) {
	t := &transport{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ResponseHeaderTimeout: silenceTime, TLSHandshakeTimeout: silenceTime, IdleConnTimeout: time.Minute,
		DialContext: (&net.Dialer{Timeout: retryTime}).DialContext, MaxIdleConnsPerHost: 16,
	}}
	if config.HTTPProxy != "" {
		t.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: config.HTTPProxy})
	} else if config.SOCKSProxy != "" {
		t.Proxy = http.ProxyURL(&url.URL{Scheme: "socks5", Host: config.SOCKSProxy})
	}
	t.TLSClientConfig, err = config.TLSConfig()
	return t, err
}

// lastPageKey has, in a query's context, where to note the request for its last page.
type lastPageKey struct{}

var errCancelSent = errors.New("the query is being stopped")

// RoundTrip implements http.RoundTripper.
func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodDelete {
		t.cancel(r)
		return nil, errCancelSent
	}
	if last, is := r.Context().Value(lastPageKey{}).(*atomic.Pointer[http.Request]); is && strings.Contains(r.URL.Path, "/v1/statement/") {
		last.Store(r)
	}
	return t.Transport.RoundTrip(r)
}

// cancel stops the query that a request is about. If that fails, Trino does it once nobody asks for pages.
func (t *transport) cancel(r *http.Request) {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTime)
	r = r.Clone(ctx)
	r.Method = http.MethodDelete
	t.cancels.Go(func() {
		defer cancel()
		if response, err := t.Transport.RoundTrip(r); err == nil {
			_ = response.Body.Close()
		}
	})
}

func (t *transport) close() {
	t.cancels.Wait()
	t.CloseIdleConnections()
}
