package main

import (
	"errors"
	"log/slog"
	"net"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/coreos/go-systemd/v22/daemon"
)

// port is where a server takes clients: the sockets that systemd has passed on, or else an address.
type port struct {
	address   string
	listeners []net.Listener
}

func inheritedPort(address string) (*port, error) {
	listeners, err := activation.Listeners()
	for _, listener := range listeners {
		// Clients that do not come by TCP are taken for the owner of the state.
		if _, isTCP := listener.(*net.TCPListener); !isTCP {
			return nil, errors.New("socket activation needs TCP sockets: give ListenStream a port, and leave Accept off")
		}
	}
	return &port{address: address, listeners: listeners}, err
}

func (p *port) open() error {
	if len(p.listeners) > 0 {
		return nil
	}
	listener, err := net.Listen("tcp", p.address)
	if err == nil {
		p.listeners = []net.Listener{listener}
	}
	return err
}

func (p *port) close() {
	for _, listener := range p.listeners {
		_ = listener.Close() // It may be closed already.
	}
}

// notifySystemd does nothing unless the process is a service of Type=notify.
func notifySystemd(logger *slog.Logger, state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		logger.Warn("cannot tell systemd", "state", state, "error", err)
	}
}
