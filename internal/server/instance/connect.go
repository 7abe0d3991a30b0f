package instance

import (
	"context"
	"errors"
	"net"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/yoda-proxy/yoda/internal/base/socket"
)

// Dialer opens a connection on which the Postgres protocol is spoken.
type Dialer func(ctx context.Context) (net.Conn, error)

// ownerDatabase is what the owner calls the first database, whatever its name is.
const ownerDatabase = "yoda"

// OwnerConfig is how the owner of the state connects, in process or through the control socket.
// It takes nothing from the PG* variables, which are meant for other servers.
func OwnerConfig(dial Dialer) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig("host=/yoda port=5433 user=postgres password=none sslmode=disable dbname=" + ownerDatabase + " " +
		"target_session_attrs=any channel_binding=disable connect_timeout=0")
	if err != nil {
		return nil, err
	}
	config.RuntimeParams = map[string]string{"application_name": "yoda-proxy"}
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
	return config, nil
}

// Dial connects to the instance from inside the process.
func (in *Instance) Dial(context.Context) (net.Conn, error) {
	// Unlike net.Pipe, a socket pair has buffers, which a client that pipelines counts on.
	near, far, err := socket.Pair()
	if err != nil {
		return nil, err
	}
	client, clientErr := socketConn(near)
	server, serverErr := socketConn(far)
	switch {
	case clientErr == nil && serverErr == nil:
		go in.server.ServeConn(server)
		return client, nil
	case clientErr == nil:
		clientErr = client.Close()
	case serverErr == nil:
		serverErr = server.Close()
	}
	return nil, errors.Join(clientErr, serverErr)
}

func socketConn(file *os.File) (net.Conn, error) {
	defer file.Close()
	return net.FileConn(file)
}

// Connect opens the owner's connection.
func Connect(ctx context.Context, dial Dialer) (*pgx.Conn, error) {
	config, err := OwnerConfig(dial)
	if err != nil {
		return nil, err
	}
	return pgx.ConnectConfig(ctx, config)
}

// logins names the configured users.
func (in *Instance) logins() (names []string) {
	for _, user := range in.access.Load().users {
		names = append(names, user.Name)
	}
	return names
}

// Refresh brings followed tables up to date, for a process that will not run long enough to poll by itself.
// If the source is down, the mirror answers as it stands.
func (in *Instance) Refresh(ctx context.Context) {
	if mode := ModeOf(in.config); mode != Pure && mode != Hybrid {
		return
	}
	if err := in.pipeline.Sync(ctx); err != nil {
		in.logger.Warn("cannot catch up with the source", "error", err)
	}
}
