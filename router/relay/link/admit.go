package link

import (
	"context"
	"net"
	"net/netip"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/router/relay/hba"
	"github.com/yoda-proxy/yoda/wire"
)

// admit checks the client's own address, once the upstream has answered its startup message.
func (l *Link) admit(ctx context.Context, first wire.Message) error {
	kind, _, err := l.challenge(first)
	if err != nil {
		return err
	}
	own, upstream := ipOf(l.socket.LocalAddr()), ipOf(l.socket.RemoteAddr())
	client := &hba.Client{
		Address: ipOf(l.client.RemoteAddr()), User: l.client.Startup.User, Database: l.Database, TLS: l.client.TLS != nil,
		Challenge: hba.HashedPassword, SeenAs: own, BesideUpstream: own == upstream || upstream.IsLoopback(),
	}
	switch kind {
	case pgproto3.AuthTypeOk:
		client.Challenge = hba.NoPassword
	case pgproto3.AuthTypeCleartextPassword:
		client.Challenge = hba.ClearPassword
	}
	return l.upstream.gate.Admit(ctx, client)
}

// ipOf returns no valid address for a Unix socket.
func ipOf(address net.Addr) netip.Addr {
	if tcp, is := address.(*net.TCPAddr); is {
		return tcp.AddrPort().Addr().Unmap().WithZone("")
	}
	return netip.Addr{}
}
