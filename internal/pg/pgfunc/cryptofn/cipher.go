package cryptofn

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"regexp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for name, run := range map[string]func(rawCipher, []byte) ([]byte, bool){"encrypt": rawCipher.encrypt, "decrypt": rawCipher.decrypt} {
		for function, parameters := range map[string]string{name: "(bytea,bytea,text)", name + "_iv": "(bytea,bytea,bytea,text)"} {
			pgfunc.RegisterScalar("pgcrypto."+function+parameters, func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
				c, err := newRawCipher(args[1:])
				if err != nil {
					return pgtypes.Null, err
				}
				data, done := run(c, []byte(args[0].Text()))
				if !done {
					return pgtypes.Null, pgerr.New(codes.ExternalRoutineInvocationException, "%s error: %sion failed", function, strings.ToUpper(name[:1])+name[1:])
				}
				return pgtypes.TextValue(string(data)), nil
			})
		}
	}
}

// rawCipher is AES in the mode CBC, or in ECB if it has no vector.
type rawCipher struct {
	block  cipher.Block
	vector []byte
	padded bool
}

var cipherName = regexp.MustCompile(`^(?i:aes|rijndael)(?i:-(cbc|ecb))?(?:/pad:(pkcs|none))?$`)

// newRawCipher takes the key, then the initial vector if there is one, and last the cipher's name.
func newRawCipher(args []pgtypes.Value) (c rawCipher, err error) {
	key, name := args[0].Text(), args[len(args)-1].Text()
	parts := cipherName.FindStringSubmatch(name)
	if parts == nil {
		return c, pgerr.Unsupported(`the cipher "%s"`, name)
	}
	if c.padded = parts[2] != "none"; !strings.EqualFold(parts[1], "ecb") {
		if c.vector = make([]byte, aes.BlockSize); len(args) > 2 {
			copy(c.vector, args[1].Text())
		}
	}
	fitted := make([]byte, min(max((len(key)+7)/8*8, 16), 32))
	copy(fitted, key)
	c.block, err = aes.NewCipher(fitted)
	return c, err
}

func (c rawCipher) run(data []byte, chained func(cipher.Block, []byte) cipher.BlockMode, single func(dst, src []byte)) bool {
	switch {
	case len(data)%aes.BlockSize != 0:
		return false
	case c.vector != nil:
		chained(c.block, c.vector).CryptBlocks(data, data)
	default:
		for block := range slices.Chunk(data, aes.BlockSize) {
			single(block, block)
		}
	}
	return true
}

func padding(size int) []byte { return bytes.Repeat([]byte{byte(size)}, size) }

func (c rawCipher) encrypt(data []byte) ([]byte, bool) {
	if c.padded {
		data = append(data, padding(aes.BlockSize-len(data)%aes.BlockSize)...)
	}
	return data, c.run(data, cipher.NewCBCEncrypter, c.block.Encrypt)
}

func (c rawCipher) decrypt(data []byte) ([]byte, bool) {
	if done := c.run(data, cipher.NewCBCDecrypter, c.block.Decrypt); !done || !c.padded {
		return data, done
	}
	if len(data) == 0 || data[len(data)-1]-1 >= aes.BlockSize {
		return nil, false
	}
	return bytes.CutSuffix(data, padding(int(data[len(data)-1])))
}
