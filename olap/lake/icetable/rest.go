package icetable

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	catalogTimeout = 20 * time.Second
	maxAnswer      = 64 << 20
)

// CatalogOptions name a namespace of a REST catalog.
type CatalogOptions struct {
	URL, Warehouse, Namespace string
	// Token is sent as it is. Credential is "id:secret", for which TokenURL gives tokens of a Scope. Both are secrets.
	Token, Credential, TokenURL, Scope string
}

// rest makes the requests of Iceberg's REST protocol.
type rest struct {
	CatalogOptions
	client *http.Client
	// tokens is nil if the catalog needs none.
	tokens oauth2.TokenSource
	prefix string
}

// object is a request's JSON.
type object map[string]any

func newREST(options CatalogOptions) *rest {
	options.URL = strings.TrimRight(options.URL, "/") + "/v1/"
	r := &rest{CatalogOptions: options, client: &http.Client{Timeout: catalogTimeout}}
	if id, secret, isSet := strings.Cut(options.Credential, ":"); isSet {
		login := clientcredentials.Config{
			ClientID: id, ClientSecret: secret, TokenURL: cmp.Or(options.TokenURL, options.URL+"oauth/tokens"), Scopes: strings.Fields(cmp.Or(options.Scope, "catalog")),
		}
		r.tokens = login.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, r.client))
	} else if options.Token != "" {
		r.tokens = oauth2.StaticTokenSource(&oauth2.Token{AccessToken: options.Token})
	}
	return r
}

// configure asks where the warehouse's paths start.
func (r *rest) configure(ctx context.Context) error {
	var config struct{ Defaults, Overrides struct{ Prefix string } }
	path := "config"
	if r.Warehouse != "" {
		path += "?warehouse=" + url.QueryEscape(r.Warehouse)
	}
	r.prefix = ""
	err := r.call(ctx, http.MethodGet, path, nil, &config)
	if prefix := cmp.Or(config.Overrides.Prefix, config.Defaults.Prefix); prefix != "" {
		r.prefix = prefix + "/"
	}
	return err
}

// refusal is an answer of the catalog that is no success.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func statusOf(err error) int {
	if refused := (*refusal)(nil); errors.As(err, &refused) {
		return refused.status
	}
	return 0
}

// call sends body unless that is nil, and decodes the answer unless that is.
func (r *rest) call(ctx context.Context, method, path string, body object, answer any) error {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, r.URL+r.prefix+path, &content)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if r.tokens != nil {
		token, err := r.tokens.Token()
		if denied := (*oauth2.RetrieveError)(nil); errors.As(err, &denied) { // Its text may repeat the secret.
			return fmt.Errorf("the credential was refused: %s", denied.Response.Status)
		} else if err != nil {
			return err
		}
		token.SetAuthHeader(request)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode >= http.StatusMultipleChoices {
		var failure struct{ Error struct{ Message string } }
		_ = decoder.Decode(&failure) // The status is enough if there is no message.
		return &refusal{response.StatusCode, strings.TrimSpace(fmt.Sprintf("the catalog answered %s %.300s", response.Status, failure.Error.Message))}
	}
	if answer == nil {
		return nil
	}
	return decoder.Decode(answer)
}
