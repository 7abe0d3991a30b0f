// Package login checks passwords by SCRAM-SHA-256, against verifiers in the form that Postgres stores.
package login

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"
	"github.com/xdg-go/scram"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/wire"
)

// These are Postgres's defaults.
const (
	iterations = 4096
	saltSize   = 16
)

const plainMechanism, boundMechanism = "SCRAM-SHA-256", "SCRAM-SHA-256-PLUS"

// Verifier can check a password, but does not reveal it.
type Verifier struct{ credentials scram.StoredCredentials }

// NewVerifier salts and hashes a password.
func NewVerifier(password string) (Verifier, error) {
	client, err := scram.SHA256.NewClient("user", password, "")
	if err != nil { // As in Postgres, a password that cannot be normalised is taken as it is.
		client, err = scram.SHA256.NewClientUnprepped("user", password, "")
	}
	if err != nil {
		return Verifier{}, err
	}
	salt := make([]byte, saltSize)
	_, _ = rand.Read(salt) // It never fails.
	credentials, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: string(salt), Iters: iterations})
	return Verifier{credentials}, err
}

func (v Verifier) String() string {
	c, encode := v.credentials, base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%s$%d:%s$%s:%s", plainMechanism, c.Iters, encode([]byte(c.Salt)), encode(c.StoredKey), encode(c.ServerKey))
}

var verifierForm = regexp.MustCompile(`^SCRAM-SHA-256\$([1-9]\d{0,7}):([^$:]+)\$([^$:]+):([^$:]+)$`)

// ParseVerifier reads what String writes. Its error never quotes the text, which may be a password put there by mistake.
func ParseVerifier(text string) (Verifier, error) {
	invalid := errors.New("is not a SCRAM-SHA-256 verifier; `yoda-proxy verifier` makes one")
	parts := verifierForm.FindStringSubmatch(text)
	if parts == nil {
		return Verifier{}, invalid
	}
	count, _ := strconv.Atoi(parts[1])
	salt, saltErr := base64.StdEncoding.DecodeString(parts[2])
	storedKey, storedErr := base64.StdEncoding.DecodeString(parts[3])
	serverKey, serverErr := base64.StdEncoding.DecodeString(parts[4])
	if errors.Join(saltErr, storedErr, serverErr) != nil || len(storedKey) != sha256.Size || len(serverKey) != sha256.Size {
		return Verifier{}, invalid
	}
	return Verifier{scram.StoredCredentials{KeyFactors: scram.KeyFactors{Salt: string(salt), Iters: count}, StoredKey: storedKey, ServerKey: serverKey}}, nil
}

// Decoy returns a verifier that no password fits, for a user who does not exist. Its salt is the same at every
// attempt, as a real user's is, and cannot be told from one without knowing v.
func (v Verifier) Decoy(user string) Verifier {
	mac := hmac.New(sha256.New, v.credentials.ServerKey)
	mac.Write([]byte("decoy salt for " + user))
	key := make([]byte, sha256.Size)
	_, _ = rand.Read(key) // It never fails.
	factors := scram.KeyFactors{Salt: string(mac.Sum(nil)[:saltSize]), Iters: v.credentials.Iters}
	return Verifier{scram.StoredCredentials{KeyFactors: factors, StoredKey: key, ServerKey: key}}
}

// Authenticate has the client prove that it knows the password. On a TLS connection, certificate is the server's,
// to which the client may bind its proof.
func (v Verifier) Authenticate(conn *wire.Conn, certificate *x509.Certificate) error {
	binding, mechanisms := endpointOf(certificate), []string{plainMechanism}
	if conn.TLS == nil {
		binding = scram.ChannelBinding{}
	} else if binding.IsSupported() {
		mechanisms = []string{boundMechanism, plainMechanism}
	}
	var first pgproto3.SASLInitialResponse
	if err := exchange(conn, &pgproto3.AuthenticationSASL{AuthMechanisms: mechanisms}, &first); err != nil {
		return err
	}
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return v.credentials, nil })
	if err != nil {
		return err
	}
	conversation := server.NewConversationWithChannelBinding(binding)
	if !slices.Contains(mechanisms, first.AuthMechanism) {
		return pgerr.New(codes.ProtocolViolation, "client selected an invalid SASL authentication mechanism")
	} else if first.AuthMechanism == boundMechanism {
		conversation = server.NewConversationWithChannelBindingRequired(binding)
	}
	challenge, err := conversation.Step(string(first.Data))
	if err != nil {
		return pgerr.New(codes.ProtocolViolation, "malformed SCRAM message")
	}
	var proof pgproto3.SASLResponse
	if err := exchange(conn, &pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}, &proof); err != nil {
		return err
	}
	signature, err := conversation.Step(string(proof.Data))
	if err != nil || !conversation.Valid() {
		return pgerr.New(codes.InvalidPassword, `password authentication failed for user "%s"`, conn.Startup.User)
	}
	conn.Send(&pgproto3.AuthenticationSASLFinal{Data: []byte(signature)})
	return nil
}

func exchange(conn *wire.Conn, request pgproto3.BackendMessage, response pgproto3.FrontendMessage) error {
	conn.Send(request)
	if err := conn.Flush(); err != nil {
		return err
	}
	switch message, err := conn.Receive(); {
	case err != nil:
		return err
	case message.Type() == 'X':
		return io.EOF
	case message.Type() != 'p' || response.Decode(message.Body()) != nil:
		return pgerr.New(codes.ProtocolViolation, "expected SASL response, got message type %d", message.Type())
	}
	return nil
}

// endpointOf is the tls-server-end-point binding of RFC 5929. It has none for a signature without a hash of its own.
func endpointOf(certificate *x509.Certificate) scram.ChannelBinding {
	if certificate == nil {
		return scram.ChannelBinding{}
	}
	hash := sha256.New()
	switch certificate.SignatureAlgorithm {
	case x509.SHA1WithRSA, x509.ECDSAWithSHA1, x509.SHA256WithRSA, x509.SHA256WithRSAPSS, x509.ECDSAWithSHA256:
	case x509.SHA384WithRSA, x509.SHA384WithRSAPSS, x509.ECDSAWithSHA384:
		hash = sha512.New384()
	case x509.SHA512WithRSA, x509.SHA512WithRSAPSS, x509.ECDSAWithSHA512:
		hash = sha512.New()
	default:
		return scram.ChannelBinding{}
	}
	hash.Write(certificate.Raw)
	return scram.ChannelBinding{Type: scram.ChannelBindingTLSServerEndpoint, Data: hash.Sum(nil)}
}
