package pglogical

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// The proxy ends each transaction that has written with a message in the WAL, which says who made it. So that is as durable as the
// transaction. Any role can write such a message, so it counts only with a seal, which no client gets to see.

const authorPrefix = "yoda-proxy.author"

// AuthorSQL writes the message. Its parameter is a seal.
const AuthorSQL = `SELECT pg_catalog.pg_logical_emit_message(true, '` + authorPrefix + `', pg_catalog.json_build_array($1::pg_catalog.text, current_user,
	pg_catalog.current_setting('application_name'), pg_catalog.current_setting('yoda.context', true))::pg_catalog.text)
	WHERE pg_catalog.txid_current_if_assigned() IS NOT NULL`

// MayNoteAuthorsSQL tells whether every role may call pg_logical_emit_message, whose OID is the same in all versions.
const MayNoteAuthorsSQL = `SELECT pg_catalog.has_function_privilege('public', 3577::pg_catalog.oid, 'EXECUTE')`

// AuthorKey is a data directory's secret. An empty one accepts no seal.
type AuthorKey string

// Seal vouches for a client's address.
func (k AuthorKey) Seal(address string) string {
	const tagBytes = 15
	mac := hmac.New(sha256.New, []byte(k))
	mac.Write([]byte(address))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:tagBytes]) + " " + address
}

// AuthorOf reads a message that AuthorSQL wrote with one of the key's seals.
func (k AuthorKey) AuthorOf(m *pglogrepl.LogicalDecodingMessage) (author temporal.Author, is bool) {
	var fields [4]string
	if k == "" || !m.Transactional || m.Prefix != authorPrefix || json.Unmarshal(m.Content, &fields) != nil {
		return author, false
	}
	_, address, _ := strings.Cut(fields[0], " ")
	if !hmac.Equal([]byte(fields[0]), []byte(k.Seal(address))) {
		return author, false
	}
	return temporal.Author{Role: fields[1], Application: fields[2], Address: address, Context: contextOf(fields[3])}, true
}

// contextOf keeps as a JSON string what a function has set that is not JSON.
func contextOf(setting string) string {
	if setting == "" {
		return ""
	}
	context, err := pgtypes.Parse(pgtypes.Canonical, pgtypes.JSONB, setting)
	if err != nil {
		quoted, _ := json.Marshal(setting) // A string always marshals, and a setting has no NUL that jsonb would refuse.
		context, _ = pgtypes.Parse(pgtypes.Canonical, pgtypes.JSONB, string(quoted))
	}
	return context.Text()
}
