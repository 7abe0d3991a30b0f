package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// What a connection's first packet holds in place of a protocol version.
const (
	cancelRequestCode = 1234<<16 | 5678
	sslRequestCode    = 1234<<16 | 5679
	gssRequestCode    = 1234<<16 | 5680
)

const (
	maxStartupPacket = 10_000
	// tlsHandshakeRecord cannot start a packet, whose length it would put far past the limit.
	tlsHandshakeRecord = 0x16
	alpnProtocol       = "postgresql"
)

// Parameter is a name and its value.
type Parameter struct{ Name, Value string }

// Startup is the content of a startup message.
type Startup struct {
	// Database is User where the client named none.
	User, Database string
	// Parameters are all that the client sent, in order, but for protocol extensions.
	Parameters []Parameter
}

// readStartup reads packets up to the startup message. It returns false for a cancel request, and on any error.
func (c *Conn) readStartup(ctx context.Context) (isClient bool, err error) {
	isDirect, err := c.acceptDirectTLS(ctx)
	if err != nil {
		return false, err
	}
	asked := map[uint32]bool{}
	for {
		code, body, err := c.readPacket()
		if err != nil {
			return false, err
		}
		switch {
		case code == cancelRequestCode:
			if len(body) == 8 {
				c.server.cancels.fire(cancelKey{binary.BigEndian.Uint32(body), [4]byte(body[4:])})
			}
			return false, nil
		case (code == sslRequestCode || code == gssRequestCode) && !asked[code]:
			asked[code] = true
			if err := c.answerEncryption(ctx, code == sslRequestCode && c.server.TLS != nil && !isDirect); err != nil {
				return false, err
			}
		case code>>16 != 3:
			return false, pgerr.New(codes.FeatureNotSupported,
				"unsupported frontend protocol %d.%d: server supports 3.0 to 3.0", code>>16, code&0xffff)
		default:
			err := c.acceptStartup(code, string(body))
			return err == nil, err
		}
	}
}

func (c *Conn) readPacket() (code uint32, body []byte, err error) {
	header, err := c.take(4)
	if err != nil {
		return 0, nil, io.EOF // Not worth an answer: port scanners and health checks end this way.
	}
	length := binary.BigEndian.Uint32(header)
	if length < 8 || length > maxStartupPacket {
		return 0, nil, pgerr.New(codes.ProtocolViolation, "invalid length of startup packet")
	}
	packet, err := c.take(int(length) - 4)
	if err != nil {
		return 0, nil, err
	}
	return binary.BigEndian.Uint32(packet), packet[4:], nil
}

func (c *Conn) answerEncryption(ctx context.Context, accept bool) error {
	if !accept {
		c.SendRaw([]byte{'N'})
		return c.Flush()
	}
	// Bytes that came early were not encrypted, and must not pass as if they were.
	if c.next < len(c.in) {
		return pgerr.New(codes.ProtocolViolation, "received unencrypted data after SSL request")
	}
	c.SendRaw([]byte{'S'})
	if err := c.Flush(); err != nil {
		return err
	}
	return c.handshake(ctx, c.socket)
}

// acceptDirectTLS serves a client that starts with the handshake, as libpq does with sslnegotiation=direct.
func (c *Conn) acceptDirectTLS(ctx context.Context) (isDirect bool, err error) {
	if c.fill(1) != nil || c.in[c.next] != tlsHandshakeRecord {
		return false, nil
	}
	if c.server.TLS == nil {
		return true, io.EOF // It would not understand an error.
	}
	early := bytes.NewReader(c.in[c.next:])
	c.in, c.next = nil, 0
	if err := c.handshake(ctx, replayed{c.socket, io.MultiReader(early, c.socket)}); err != nil {
		return true, err
	}
	// Without that, a connection meant for another service with the same certificate could be led here.
	if c.TLS.NegotiatedProtocol != alpnProtocol {
		return true, pgerr.New(codes.ProtocolViolation, "received direct SSL connection request without ALPN protocol negotiation extension")
	}
	return true, nil
}

// replayed is a connection whose first bytes have been read already.
type replayed struct {
	net.Conn
	whole io.Reader
}

func (r replayed) Read(p []byte) (int, error) { return r.whole.Read(p) }

func (c *Conn) handshake(ctx context.Context, socket net.Conn) error {
	config := c.server.TLS.Clone()
	config.NextProtos = []string{alpnProtocol}
	secured := tls.Server(socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		c.server.logger().Info("TLS handshake failed", "client", c.RemoteAddr(), "error", err)
		return io.EOF
	}
	c.stream, c.TLS = secured, new(secured.ConnectionState())
	return nil
}

func (c *Conn) acceptStartup(version uint32, body string) error {
	fields := strings.Split(body, "\x00")
	if len(fields)%2 != 0 || fields[len(fields)-1] != "" || fields[len(fields)-2] != "" {
		return pgerr.New(codes.ProtocolViolation, "invalid startup packet layout: expected terminator as last byte")
	}
	var extensions []string
	for ; len(fields) > 2; fields = fields[2:] {
		name, value := fields[0], fields[1]
		switch {
		case strings.HasPrefix(name, "_pq_."):
			extensions = append(extensions, name)
			continue
		case name == "user":
			c.Startup.User = value
		case name == "database":
			c.Startup.Database = value
		}
		c.Startup.Parameters = append(c.Startup.Parameters, Parameter{name, value})
	}
	if version != pgproto3.ProtocolVersion30 || extensions != nil {
		c.Send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: extensions})
	}
	if c.Startup.User == "" {
		return pgerr.New(codes.InvalidAuthorizationSpecification, "no PostgreSQL user name specified in startup packet")
	}
	if c.Startup.Database == "" {
		c.Startup.Database = c.Startup.User
	}
	if c.OverTCP() && c.server.RequireTLS && c.TLS == nil {
		return pgerr.New(codes.InvalidAuthorizationSpecification, "this server accepts only connections that use TLS").
			WithHint("Connect with sslmode=require.")
	}
	return nil
}

// Settings returns the run-time parameters to apply, in order: those in "options", then those sent on their own.
func (s Startup) Settings() ([]Parameter, error) {
	var fromOptions, direct []Parameter
	for _, parameter := range s.Parameters {
		switch parameter.Name {
		case "user", "database":
		case "options":
			var err error
			if fromOptions, err = parseOptions(parameter.Value); err != nil {
				return nil, err
			}
		default:
			direct = append(direct, parameter)
		}
	}
	return append(fromOptions, direct...), nil
}

func (s *Startup) addDefaults(defaults []Parameter) {
	chosen, _ := s.Settings() // The handler reports options that cannot be read.
	for _, setting := range defaults {
		if !slices.ContainsFunc(chosen, func(other Parameter) bool { return strings.EqualFold(other.Name, setting.Name) }) {
			s.Parameters = append(s.Parameters, setting)
		}
	}
}

// parseOptions reads "-c name=value" and "--name=value" switches.
func parseOptions(options string) ([]Parameter, error) {
	var settings []Parameter
	for words := splitOptions(options); len(words) > 0; words = words[1:] {
		var setting string
		switch word := words[0]; {
		case word == "-c" && len(words) > 1:
			words = words[1:]
			setting = words[0]
		case len(word) > 2 && (word[:2] == "-c" || word[:2] == "--"):
			setting = word[2:]
		default:
			return nil, pgerr.New(codes.Syntax, "invalid command-line argument for server process: %s", word)
		}
		name, value, hasValue := strings.Cut(setting, "=")
		if !hasValue {
			return nil, pgerr.New(codes.Syntax, "-c %s requires a value", setting)
		}
		settings = append(settings, Parameter{strings.ReplaceAll(name, "-", "_"), value})
	}
	return settings, nil
}

// splitOptions splits at white space. A backslash makes the next character ordinary.
func splitOptions(options string) []string {
	var words []string
	var word strings.Builder
	escaped := false
	for _, r := range options + " " {
		switch {
		case !escaped && r == '\\':
			escaped = true
		case escaped || !unicode.IsSpace(r):
			word.WriteRune(r)
			escaped = false
		case word.Len() > 0:
			words = append(words, word.String())
			word.Reset()
		}
	}
	return words
}
