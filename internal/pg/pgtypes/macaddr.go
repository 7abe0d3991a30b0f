package pgtypes

import (
	"encoding/hex"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// MacAddrOID is that of macaddr.
const MacAddrOID OID = 829

const macAddrSize = 6

func init() {
	codecs[MacAddrOID] = &codec{
		parse: parseMacAddr, format: formatVerbatim,
		decode: func(_ *Env, _ Type, data []byte) (Value, error) {
			return MacAddrValue(data), checkBinarySize(data, macAddrSize)
		},
		encode: func(dst []byte, _ Type, v Value) []byte { return append(dst, v.MacAddr()...) },
		key:    func(dst []byte, _ *Env, _ Type, v Value) []byte { return append(dst, v.text...) },
	}
}

// MacAddrValue wraps six bytes.
func MacAddrValue(address []byte) Value { return TextValue(net.HardwareAddr(address).String()) }

// MacAddr unwraps them.
func (v Value) MacAddr() []byte {
	address, _ := hex.DecodeString(strings.ReplaceAll(v.text, ":", "")) // MacAddrValue has spelled it.
	return address
}

// macAddrInputs are the spellings that Postgres takes. N is a number of any length, and B one of two digits.
var macAddrInputs = func() (forms []*regexp.Regexp) {
	parts := strings.NewReplacer("N", `\s*(?:0[xX])?([[:xdigit:]]+)`, "B", `([[:xdigit:]]{2}|[[:xdigit:]]\b)`, ".", `\.`)
	for _, form := range []string{"N:N:N:N:N:N", "N-N-N-N-N-N", "BBB:BBB", "BBB-BBB", "BB.BB.BB", "BB-BB-BB", "BBBBBB"} {
		forms = append(forms, regexp.MustCompile(`^\s*`+parts.Replace(form)+`\s*$`))
	}
	return forms
}()

func parseMacAddr(_ *Env, t Type, text string) (Value, error) {
	for _, form := range macAddrInputs {
		parts := form.FindStringSubmatch(text)
		if parts == nil {
			continue
		}
		var address []byte
		for _, part := range parts[1:] {
			octet, err := strconv.ParseUint(part, 16, 8)
			if err != nil {
				return Null, pgerr.New(codes.NumericValueOutOfRange, `invalid octet value in "macaddr" value: "%s"`, text)
			}
			address = append(address, byte(octet))
		}
		return MacAddrValue(address), nil
	}
	return Null, invalidInput(t, text)
}
