package monitor

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Listen opens the HTTP address. Beyond loopback that needs a token.
func Listen(address, token string) (net.Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("bad HTTP address: %w", err)
	}
	if !addr.IP.IsLoopback() && token == "" {
		return nil, fmt.Errorf("refusing to serve HTTP on %s without a token: set YODA_HTTP_TOKEN, or use a loopback address", address)
	}
	return net.ListenTCP("tcp", addr)
}

// Serve answers HTTP requests until ctx ends.
func Serve(ctx context.Context, listener net.Listener, subject Server, token string) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{subject}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	recent := &samples{}
	go recent.record(ctx, subject)

	guarded := http.NewServeMux()
	guarded.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	guarded.HandleFunc("GET /status.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(subject.Report())
	})
	guarded.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		writePage(w, subject.Report(), r.URL.Query().Get("database"), recent.all())
	})

	// Probes carry no token, and learn nothing but up or down.
	mux := http.NewServeMux()
	mux.Handle("/", guard(guarded, token))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reason := subject.Report().unready(); reason != "" {
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// guard takes the token as a bearer token or, from a browser, as the password.
func guard(next http.Handler, token string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if _, password, basic := r.BasicAuth(); basic {
			given = password
		}
		switch {
		case token == "" && !isLocalName(r.Host):
			// Otherwise any web page could read this one, through a name of its own that points at loopback.
			http.Error(w, "without a token, use localhost or a loopback address", http.StatusForbidden)
		case token != "" && subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1:
			w.Header().Set("WWW-Authenticate", `Basic realm="yoda-proxy: give the token as the password"`)
			http.Error(w, "a token is needed", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLocalName(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
