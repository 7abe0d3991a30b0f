package cryptofn_test

import (
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestDrawnValues(t *testing.T) {
	text := exprtest.Joined(0, 5, "", exprtest.OneOf("a", "é", "secret", "0123456789abcdef", "correct horse battery staple"))
	values := exprtest.Values{
		"text": exprtest.Literal("text", text), "bytes": exprtest.Literal("bytea", text),
		"salt": exprtest.OneOf("'$2a$04$abcdefghijklmnopqrstuv'", "'$2a$04$./0123456789ABCDEFGHIuand the rest'", "'$1$'", "'$1$ab$c'", "'$1$123456789'",
			"'$2a$03$abcdefghijklmnopqrstuv'", "'$2a$04$short'", "'$2a$40$abcdefghijklmnopqrstuv'", "''"),
		"cipher": exprtest.OneOf("'aes'", "'AES-ECB'", "'aes-cbc/pad:pkcs'", "'aes-ecb/pad:none'", "'aes/pad:none'"),
	}
	exprtest.Check(t, append([]string{
		"CREATE EXTENSION pgcrypto",
		"length(gen_salt('bf')), left(gen_salt('BF', 10), 7), left(crypt('a', gen_salt('bf')), 7), length(crypt('a', gen_salt('md5', 1000)))", "gen_salt('md5', 5)",
		"gen_salt('bf') = gen_salt('bf'), gen_salt('md5') = gen_salt('md5')", "gen_salt('bf', 3)", "gen_salt('other')",
		"decrypt(encrypt('text', 'key', 'aes'), 'key', 'aes'), decrypt_iv(encrypt_iv('', 'k', 'v', 'aes'), 'k', 'v', 'aes')",
	}, values.Fill(
		"crypt($text, $salt)", "encrypt($bytes, $bytes, $cipher)", "encrypt_iv($bytes, $bytes, $bytes, $cipher)",
		"decrypt(encrypt($bytes, 'key', 'aes'), 'key', $cipher)", "decrypt_iv($bytes, $bytes, $bytes, $cipher)",
	)...)...)
}
