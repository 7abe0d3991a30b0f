package datadir

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// Socket is one of the sockets through which other verbs reach a running server.
type Socket string

// The sockets.
const (
	// SQLSocket speaks the Postgres protocol.
	SQLSocket Socket = "control.sock"
	// TaskSocket takes the work that is not SQL, such as an export.
	TaskSocket Socket = "tasks.sock"
)

// maxSocketPath is what every supported system's socket address can hold.
const maxSocketPath = 100

// controlListener removes what Listen made beside the socket.
type controlListener struct {
	net.Listener
	litter []string
}

func (l *controlListener) Close() error {
	err := l.Listener.Close()
	for _, path := range l.litter {
		_ = os.Remove(path) // Close may be called twice.
	}
	return err
}

// Listen opens a socket that only its owner can reach.
func (d *Dir) Listen(socket Socket) (net.Listener, error) {
	path, control := d.Path(string(socket)), &controlListener{}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if len(path) > maxSocketPath {
		short, err := os.MkdirTemp("", "yoda-")
		if err != nil {
			return nil, err
		}
		if err := os.Symlink(filepath.Join(short, string(socket)), path); err != nil {
			return nil, errors.Join(err, os.Remove(short))
		}
		path, control.litter = filepath.Join(short, string(socket)), []string{path, short}
	}
	var err error
	if control.Listener, err = net.Listen("unix", path); err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, control.Close())
	}
	return control, nil
}

// Dial connects to the server that is running on a data directory.
func (socket Socket) Dial(ctx context.Context, dataDir string) (net.Conn, error) {
	path := filepath.Join(dataDir, string(socket))
	if target, err := os.Readlink(path); err == nil {
		path = target
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}
