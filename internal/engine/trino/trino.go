// Package trino runs statements on a Trino cluster.
package trino

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/trinodb/trino-go-client/trino"
)

// Client is safe for concurrent use. It connects only when it is used.
type Client struct {
	db        *sql.DB
	transport *transport
	// Catalog and Schema are those of its URL. The latter may be empty.
	Catalog, Schema string
}

// retryTime is how long a request is repeated while the coordinator does not answer it.
const retryTime = 5 * time.Second

// errURL does not quote the URL, which may have a password.
var errURL = errors.New("must be a URL such as http://user@host:8080?catalog=lake&schema=shop, and use https if it has a password")

// Open takes a URL as Trino's Go client does.
func Open(address string) (*Client, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User.Username() == "" {
		return nil, errURL
	}
	config, err := trino.ParseDSN(address)
	if err != nil || config.Catalog == "" || config.ExternalAuthentication { // That would wait for a browser.
		return nil, errURL
	}
	if config.TimeZone = "UTC"; !parsed.Query().Has("source") {
		config.Source = "yoda-proxy"
	}
	if config.RequestRetryTimeout == nil {
		config.RequestRetryTimeout = new(retryTime)
	}
	c := &Client{Catalog: config.Catalog, Schema: config.Schema}
	if c.transport, err = newTransport(config); err != nil {
		return nil, err
	}
	config.HTTPClient, config.HTTPProxy, config.SOCKSProxy, config.SSLVerification = &http.Client{Transport: c.transport}, "", "", ""
	config.SSLCert, config.SSLCertPath, config.SSLClientCert, config.SSLClientCertPath, config.SSLClientKey, config.SSLClientKeyPath = "", "", "", "", "", ""
	connector, err := trino.NewConnector(config)
	if err != nil {
		return nil, errURL
	}
	c.db = sql.OpenDB(connector)
	return c, nil
}

// Check says what is wrong with a URL.
func Check(address string) error {
	c, err := Open(address)
	if err != nil {
		return err
	}
	return c.Close()
}

// Close follows the last query.
func (c *Client) Close() error {
	defer c.transport.close()
	return c.db.Close()
}

var errNoResult = errors.New("the server's answer is not Trino's")

// Query gives each row of a statement to visit, which must not keep it. If ctx ends or visit fails, Trino is told to stop.
func (c *Client) Query(ctx context.Context, statement string, visit func(cells []any) error) error {
	var lastPage atomic.Pointer[http.Request]
	err := c.read(context.WithValue(ctx, lastPageKey{}, &lastPage), statement, visit)
	if reported, is := errors.AsType[*trino.ErrTrino](err); is {
		return &Failure{Name: reported.ErrorName, Message: reported.Message, IsExternal: reported.ErrorType == "EXTERNAL"}
	}
	if err = cmp.Or(err, ctx.Err()); err != nil && lastPage.Load() != nil {
		c.transport.cancel(lastPage.Load())
	}
	return err
}

// Exec runs a statement that has no rows to its end.
func (c *Client) Exec(ctx context.Context, statement string) error {
	return c.Query(ctx, statement, nil)
}

func (c *Client) read(ctx context.Context, statement string, visit func(cells []any) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := c.db.QueryContext(ctx, statement)
	if err != nil {
		return err
	}
	defer rows.Close()
	defer cancel() // Otherwise closing waits for the next rows.
	names, err := rows.Columns()
	if err == nil && len(names) == 0 && visit != nil { // To the driver, any JSON object is a result without rows.
		err = errNoResult
	}
	cells, targets := make([]any, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(targets...); err == nil && visit != nil {
			err = visit(cells)
		}
	}
	return cmp.Or(err, rows.Err())
}

// Failure is an error that Trino has reported for a statement.
type Failure struct {
	// Name is such as DIVISION_BY_ZERO. Message may quote values.
	Name, Message string
	// IsExternal is set if the cause lies in a catalog or a file.
	IsExternal bool
}

func (f *Failure) Error() string { return f.Name + ": " + f.Message }
