package socket

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// Direct returns a connection whose reads and writes do not tell Go's scheduler about their system calls. None of
// those can block, but a write often loses the processor to the peer that it wakes, and the scheduler would answer
// by waking another thread. One goroutine may read while another writes.
func Direct(conn net.Conn) net.Conn {
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	d := &direct{Conn: conn, raw: raw}
	d.reading.try, d.writing.try = d.tryRead, d.tryWrite
	return d
}

type direct struct {
	net.Conn
	raw              syscall.RawConn
	reading, writing transfer
}

// transfer is the state of a call. try is kept here, since a closure for each call would allocate.
type transfer struct {
	try    func(fd uintptr) (finished bool)
	buffer []byte
	done   int
	errno  syscall.Errno
}

func (t *transfer) call(number, fd uintptr) int {
	rest := t.buffer[t.done:]
	n, _, errno := syscall.RawSyscall6(number, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), syscall.MSG_NOSIGNAL, 0, 0)
	if t.errno = errno; errno != 0 {
		return 0
	}
	return int(n)
}

func (t *transfer) run(name string, buffer []byte, wait func(func(uintptr) bool) error) (int, error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	t.buffer, t.done = buffer, 0
	err := wait(t.try)
	if t.buffer = nil; err == nil && t.errno != 0 {
		err = os.NewSyscallError(name, t.errno)
	}
	return t.done, err
}

func (d *direct) Read(buffer []byte) (int, error) {
	n, err := d.reading.run("read", buffer, d.raw.Read)
	if n == 0 && err == nil && len(buffer) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (d *direct) tryRead(fd uintptr) bool {
	for t := &d.reading; ; {
		if t.done = t.call(syscall.SYS_RECVFROM, fd); t.errno != syscall.EINTR {
			return t.errno != syscall.EAGAIN
		}
	}
}

func (d *direct) Write(buffer []byte) (int, error) {
	return d.writing.run("write", buffer, d.raw.Write)
}

func (d *direct) tryWrite(fd uintptr) bool {
	for t := &d.writing; ; {
		switch t.done += t.call(syscall.SYS_SENDTO, fd); {
		case t.errno == syscall.EAGAIN:
			return false
		case t.errno != syscall.EINTR && (t.errno != 0 || t.done == len(t.buffer)):
			return true
		}
	}
}

// SyscallConn implements syscall.Conn.
func (d *direct) SyscallConn() (syscall.RawConn, error) { return d.raw, nil }
