package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"
)

func pair(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if near, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		far, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return Direct(near), Direct(far)
}

func TestMoreThanTheBuffersHoldArrivesWhole(t *testing.T) {
	near, far := pair(t)
	sent := make([]byte, 32<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		if n, err := near.Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
		near.Close()
	}()
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d of %d bytes, or others: %v", len(got), len(sent), err)
	}
}

func TestDeadlinesAndClosingEndAWait(t *testing.T) {
	near, far := pair(t)
	_ = near.SetDeadline(time.Now().Add(20 * time.Millisecond))
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read past its deadline: %v", err)
	}
	time.AfterFunc(20*time.Millisecond, func() { far.Close() })
	if _, err := far.Write(make([]byte, 64<<20)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a write on a connection that was closed: %v", err)
	}
}
