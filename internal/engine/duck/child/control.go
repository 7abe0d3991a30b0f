package child

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"github.com/yoda-proxy/yoda/internal/base/socket"
)

// control is the socket that joins the two processes for life. Lines are handed over on it.
type control struct {
	conn    *net.UnixConn
	sending sync.Mutex
}

// note is a message on it. One that comes with a socket opens that line. Otherwise the child's is a heartbeat, and the parent's
// interrupts a line's request.
type note struct{ line, request uint64 }

func newControl(file *os.File) (*control, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	unix, isUnix := conn.(*net.UnixConn)
	if !isUnix {
		return nil, errors.Join(errors.New("the control socket is of the wrong kind"), conn.Close())
	}
	return &control{conn: unix}, nil
}

func (c *control) send(n note, rights []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	_, _, err := c.conn.WriteMsgUnix(binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(nil, n.line), n.request), rights, nil)
	return err
}

// open makes a line, and gives its other end to the other process.
func (c *control) open(id uint64) (*line, error) {
	near, far, err := socket.Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	if err := c.send(note{line: id}, syscall.UnixRights(int(far.Fd()))); err != nil {
		return nil, errors.Join(err, near.Close())
	}
	return newLine(id, near), nil
}

// receive returns the next note, with its line if it opens one.
func (c *control) receive() (note, *line, error) {
	message, rights := make([]byte, 2*word), make([]byte, syscall.CmsgSpace(4))
	size, rightsSize, flags, _, err := c.conn.ReadMsgUnix(message, rights)
	if err != nil || size < len(message) {
		return note{}, nil, errors.Join(err, io.EOF)
	}
	n := note{binary.NativeEndian.Uint64(message), binary.NativeEndian.Uint64(message[word:])}
	if rightsSize == 0 || flags&syscall.MSG_CTRUNC != 0 { // Without a descriptor to spare, the line is closed.
		return n, nil, nil
	}
	headers, err := syscall.ParseSocketControlMessage(rights[:rightsSize])
	if err != nil {
		return n, nil, err
	}
	fds, err := syscall.ParseUnixRights(&headers[0])
	if err != nil {
		return n, nil, err
	}
	return n, newLine(n.line, os.NewFile(uintptr(fds[0]), "line")), nil
}
