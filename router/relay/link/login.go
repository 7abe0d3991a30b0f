package link

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"
	"github.com/xdg-go/scram"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/wire"
)

const (
	plainSCRAM = "SCRAM-SHA-256"
	boundSCRAM = "SCRAM-SHA-256-PLUS"
)

var (
	errTrusted = pgerr.New(codes.InvalidAuthorizationSpecification,
		"the upstream asks this connection for no password, so yoda-proxy admits it only from its own machine").
		WithHint("Give the proxy's address the method scram-sha-256 in the upstream's pg_hba.conf.")
	errChannelBinding = pgerr.New(codes.InvalidAuthorizationSpecification, "channel binding is not possible through yoda-proxy").
				WithHint("Connect with channel_binding=prefer and sslmode=verify-full.")
	errLoginProtocol = pgerr.New(codes.ProtocolViolation, "unexpected message during authentication")
)

// exchange sends one message upstream, and reads one.
func (l *Link) exchange(message pgproto3.FrontendMessage) (wire.Message, error) {
	encoded, err := message.Encode(nil)
	if err != nil {
		return nil, err
	}
	return l.exchangeRaw(encoded)
}

func (l *Link) exchangeRaw(message []byte) (wire.Message, error) {
	if _, err := l.socket.Write(message); err != nil {
		return nil, errLost
	}
	return l.in.message()
}

// challenge returns the kind of an authentication request, and its data. An error from the upstream goes to the client.
func (l *Link) challenge(message wire.Message) (kind uint32, data []byte, err error) {
	switch {
	case message.Type() == 'E':
		l.client.SendFailure(message)
		return 0, nil, io.EOF
	case message.Type() != 'R' || len(message.Body()) < 4:
		return 0, nil, errLoginProtocol
	}
	return binary.BigEndian.Uint32(message.Body()), message.Body()[4:], nil
}

// authenticate carries the login on from the upstream's first request to AuthenticationOk.
func (l *Link) authenticate(request wire.Message) error {
	for challenged := false; ; challenged = true {
		kind, _, err := l.challenge(request)
		if err != nil {
			return err
		}
		switch kind {
		case pgproto3.AuthTypeOk:
			if !challenged && !l.client.IsLocal() {
				return errTrusted
			}
			l.client.SendRaw(request)
			return nil
		case pgproto3.AuthTypeSASL:
			request, err = l.startSCRAM(request)
		case pgproto3.AuthTypeSASLFinal:
			l.client.SendRaw(request)
			request, err = l.in.message()
		case pgproto3.AuthTypeCleartextPassword, pgproto3.AuthTypeMD5Password, pgproto3.AuthTypeSASLContinue:
			l.client.SendRaw(request)
			if request, err = l.clientAnswer(); err == nil {
				request, err = l.exchangeRaw(request)
			}
		default:
			return pgerr.New(codes.InvalidAuthorizationSpecification, "the upstream asks for a kind of login that yoda-proxy cannot relay").
				WithHint("Use scram-sha-256, md5, password, ldap, pam or radius for the proxy's address.")
		}
		if err != nil {
			return err
		}
	}
}

// clientAnswer sends what is queued for the client, and reads its password message.
func (l *Link) clientAnswer() (wire.Message, error) {
	if err := l.client.Flush(); err != nil {
		return nil, err
	}
	answer, err := l.client.Receive()
	switch {
	case err != nil:
		return nil, err
	case answer.Type() == 'X':
		return nil, io.EOF
	case answer.Type() != 'p':
		return nil, errLoginProtocol
	}
	return answer, nil
}

// startSCRAM answers the upstream's offer of mechanisms, and returns its next request.
func (l *Link) startSCRAM(request wire.Message) (wire.Message, error) {
	var offer pgproto3.AuthenticationSASL
	if offer.Decode(request.Body()) != nil || !slices.Contains(offer.AuthMechanisms, plainSCRAM) {
		return nil, pgerr.New(codes.InvalidAuthorizationSpecification, "the upstream offers no SASL mechanism that yoda-proxy can relay")
	}
	// With TLS on both legs the client would say that it can bind channels, which the upstream, having offered that,
	// takes for a downgrade attack. And a binding would be to the proxy's certificate, not the upstream's.
	if secured, isTLS := l.socket.(*tls.Conn); isTLS && l.client.TLS != nil {
		return l.logInFor(secured, slices.Contains(offer.AuthMechanisms, boundSCRAM))
	}
	l.client.Send(&pgproto3.AuthenticationSASL{AuthMechanisms: []string{plainSCRAM}})
	answer, err := l.clientAnswer()
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(answer.Body(), []byte(boundSCRAM)) {
		return nil, errChannelBinding
	}
	return l.exchangeRaw(answer)
}

// logInFor takes the client's password over its TLS, and runs SCRAM with it. The password is not kept.
func (l *Link) logInFor(secured *tls.Conn, canBind bool) (wire.Message, error) {
	l.client.Send(&pgproto3.AuthenticationCleartextPassword{})
	answer, err := l.clientAnswer()
	if err != nil {
		return nil, err
	}
	password := string(bytes.TrimSuffix(answer.Body(), []byte{0}))
	clear(answer.Body())
	credentials, err := scram.SHA256.NewClient("", password, "")
	if err != nil { // As in Postgres, a password that cannot be normalised is used as it is.
		if credentials, err = scram.SHA256.NewClientUnprepped("", password, ""); err != nil {
			return nil, err
		}
	}
	credentials = credentials.WithMinIterations(1) // The count is the upstream's scram_iterations.
	if binding, err := scram.NewTLSServerEndpointBinding(new(secured.ConnectionState())); canBind && err == nil {
		return l.converse(boundSCRAM, credentials.NewConversationWithChannelBinding(binding))
	}
	return l.converse(plainSCRAM, credentials.NewConversation())
}

// converse runs SCRAM to its end, and returns the message that follows.
func (l *Link) converse(mechanism string, conversation *scram.ClientConversation) (wire.Message, error) {
	opening, err := conversation.Step("")
	if err != nil {
		return nil, err
	}
	request, err := l.exchange(&pgproto3.SASLInitialResponse{AuthMechanism: mechanism, Data: []byte(opening)})
	for err == nil {
		var data []byte
		if _, data, err = l.challenge(request); err != nil {
			break
		}
		answer, failure := conversation.Step(string(data))
		switch {
		case failure != nil:
			return nil, pgerr.New(codes.InvalidAuthorizationSpecification, "SCRAM with the upstream failed: %v", failure)
		case conversation.Done():
			return l.in.message()
		}
		request, err = l.exchange(&pgproto3.SASLResponse{Data: []byte(answer)})
	}
	return nil, err
}

// readGreeting passes on what follows the login, but for the cancel key and ReadyForQuery.
func (l *Link) readGreeting() error {
	for {
		message, err := l.in.message()
		if err != nil {
			return err
		}
		switch message.Type() {
		case 'Z':
			return nil
		case 'K':
			var key pgproto3.BackendKeyData
			if key.Decode(message.Body()) != nil {
				return errLoginProtocol
			}
			l.ProcessID, l.secret = key.ProcessID, bytes.Clone(key.SecretKey)
			continue
		case 'S':
			l.noteParameter(message)
		}
		if l.client.SendRaw(message); message.Type() == 'E' {
			l.client.CountError(message)
			return io.EOF
		}
	}
}
