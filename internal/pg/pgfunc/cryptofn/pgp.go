package cryptofn

import (
	"bytes"
	"cmp"
	"io"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/ProtonMail/go-crypto/openpgp/s2k"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for _, options := range []string{"", ",text"} {
		pgfunc.RegisterScalar("pgcrypto.pgp_sym_encrypt(text,text"+options+")", sealMessage)
		pgfunc.RegisterScalar("pgcrypto.pgp_sym_encrypt_bytea(bytea,text"+options+")", sealMessage)
		pgfunc.RegisterScalar("pgcrypto.pgp_sym_decrypt(bytea,text"+options+")", openMessage)
		pgfunc.RegisterScalar("pgcrypto.pgp_sym_decrypt_bytea(bytea,text"+options+")", openMessage)
	}
}

func pgpFailure(message string) error {
	return pgerr.New(codes.ExternalRoutineInvocationException, "%s", message)
}

var (
	pgpCiphers      = map[string]packet.CipherFunction{"aes": packet.CipherAES128, "aes128": packet.CipherAES128, "aes192": packet.CipherAES192, "aes256": packet.CipherAES256}
	pgpCompressions = map[string]packet.CompressionAlgo{"0": packet.CompressionNone, "1": packet.CompressionZIP, "2": packet.CompressionZLIB}
)

// pgpConfig reads the options in the third argument, if there is one.
func pgpConfig(args []pgtypes.Value) (*packet.Config, error) {
	const stretchedBytes = 1 << 17 // That is about as much as Postgres draws.
	config := &packet.Config{DefaultCipher: packet.CipherAES128, S2KConfig: &s2k.Config{S2KMode: s2k.IteratedSaltedS2K, S2KCount: stretchedBytes}}
	if len(args) < 3 {
		return config, nil
	}
	for option := range strings.FieldsFuncSeq(strings.ToLower(args[2].Text()), func(c rune) bool { return c == ',' }) {
		name, value, _ := strings.Cut(option, "=")
		known := false
		switch name, value = strings.TrimSpace(name), strings.TrimSpace(value); name {
		case "cipher-algo":
			config.DefaultCipher, known = pgpCiphers[value]
		case "compress-algo":
			config.DefaultCompressionAlgo, known = pgpCompressions[value]
		}
		if !known {
			return nil, pgerr.Unsupported(`this PGP option, "%s",`, name)
		}
	}
	return config, nil
}

func sealMessage(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	config, err := pgpConfig(args)
	if err != nil {
		return pgtypes.Null, err
	}
	var sealed bytes.Buffer
	w, err := openpgp.SymmetricallyEncrypt(&sealed, []byte(args[1].Text()), &openpgp.FileHints{IsBinary: call.Args[0].OID == pgtypes.ByteaOID}, config)
	if err != nil {
		return pgtypes.Null, err
	}
	_, err = io.WriteString(w, args[0].Text())
	err = cmp.Or(err, w.Close())
	return pgtypes.TextValue(sealed.String()), err
}

func openMessage(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	wrongKey := pgpFailure("Wrong key or corrupt data")
	config, err := pgpConfig(args)
	if err != nil {
		return pgtypes.Null, err
	}
	// A message may ask for any amount of memory to derive its key, in a form that Postgres does not know.
	const version, method, lastMethod = 2, 4, 3
	sealed := args[0].Text()
	if len(sealed) <= method || sealed[version] != 4 || sealed[method] > lastMethod || !startsWithOneKey(sealed) {
		return pgtypes.Null, wrongKey
	}
	asked := false
	message, err := openpgp.ReadMessage(strings.NewReader(sealed), openpgp.EntityList{}, func([]openpgp.Key, bool) ([]byte, error) {
		if asked {
			return nil, wrongKey
		}
		asked = true
		return []byte(args[1].Text()), nil
	}, config)
	if err != nil || !message.IsSymmetricallyEncrypted {
		return pgtypes.Null, wrongKey
	}
	const step = 1 << 20
	var plain strings.Builder
	for err == nil {
		if err := pgtypes.CheckLength(int64(plain.Len())); err != nil {
			return pgtypes.Null, err
		}
		_, err = io.CopyN(&plain, message.UnverifiedBody, step)
	}
	switch {
	case err != io.EOF: //nolint:errorlint // The end of a reader is never wrapped.
		return pgtypes.Null, wrongKey
	case call.Result.OID == pgtypes.ByteaOID:
		return pgtypes.TextValue(plain.String()), nil
	case message.LiteralData.IsBinary:
		return pgtypes.Null, pgpFailure("Not text data")
	}
	return pgtypes.TextValue(plain.String()), pgtypes.CheckEncoding(plain.String())
}

// startsWithOneKey reports whether a message is one password's packet and then its data, as Postgres requires.
func startsWithOneKey(sealed string) bool {
	packets := packet.NewReader(strings.NewReader(sealed))
	first, _ := packets.Next()
	second, _ := packets.Next()
	_, isKey := first.(*packet.SymmetricKeyEncrypted)
	_, isData := second.(*packet.SymmetricallyEncrypted)
	return isKey && isData
}
