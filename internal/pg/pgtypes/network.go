package pgtypes

import (
	"encoding/hex"
	"net/netip"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// The types of network addresses.
const (
	CidrOID OID = 650
	InetOID OID = 869
)

// The address families, as the binary form numbers them.
const familyIPv4, familyIPv6 = 2, 3

func init() {
	network := &codec{parse: parseNetwork, format: formatVerbatim, decode: decodeNetwork, encode: encodeNetwork, key: networkKey}
	codecs[InetOID], codecs[CidrOID] = network, network
}

// NetworkValue wraps an inet, or a cidr that has no bits beyond its mask.
func NetworkValue(t Type, network netip.Prefix) Value {
	if t.OID == InetOID && network.IsSingleIP() {
		return TextValue(AddressText(network.Addr()))
	}
	return TextValue(NetworkText(network))
}

// NetworkText spells an address with the length of its mask.
func NetworkText(network netip.Prefix) string {
	return AddressText(network.Addr()) + "/" + strconv.Itoa(network.Bits())
}

// AddressText spells an address as Postgres does, which also ends the old IPv4-compatible ones in decimal.
func AddressText(address netip.Addr) string {
	if b := address.As16(); address.Is6() && [12]byte(b[:12]) == [12]byte{} && b[12]|b[13] != 0 {
		return "::" + netip.AddrFrom4([4]byte(b[12:])).String()
	}
	return address.String()
}

// UnpackNetwork reads an inet or a cidr. The prefix keeps the bits beyond its mask.
func UnpackNetwork(v Value) (netip.Prefix, error) { return readNetwork(Of(InetOID), v.text) }

func parseNetwork(_ *Env, t Type, text string) (Value, error) {
	network, err := readNetwork(t, text)
	if err != nil {
		return Null, err
	}
	if t.OID == CidrOID && network != network.Masked() {
		return Null, pgerr.New(codes.InvalidTextRepresentation, `invalid cidr value: "%s"`, text).WithDetail("Value has bits set to right of mask.")
	}
	return NetworkValue(t, network), nil
}

func readNetwork(t Type, text string) (network netip.Prefix, err error) {
	address, mask, masked := strings.Cut(text, "/")
	if strings.Contains(text, ":") {
		if !masked {
			mask = "128"
		}
		network, err = netip.ParsePrefix(address + "/" + mask)
		if err != nil && (strings.Contains(text, ".") || masked && strings.HasSuffix(address, ":") && !strings.HasSuffix(address, "::")) {
			// Postgres lets some addresses pass that break off early.
			return network, pgerr.Unsupported(`reading "%s" as type %s`, text, t)
		}
	} else if bits, isNumber := readMask(mask); !masked || isNumber {
		if len(mask) > len("2147483647")-1 {
			return network, pgerr.Unsupported(`reading "%s" as type %s`, text, t)
		}
		network = readIPv4(t, address, bits)
	}
	if !network.IsValid() {
		return network, invalidInput(t, text)
	}
	return network, nil
}

const noMask = -1

func readMask(text string) (bits int, isNumber bool) {
	if !allDigits(text) {
		return noMask, false
	}
	bits, _ = strconv.Atoi(text) // One that is too large is refused either way.
	return bits, true
}

func allDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// readIPv4 allows trailing octets to be left out. It returns the zero prefix for text that is no address.
func readIPv4(t Type, text string, bits int) netip.Prefix {
	var octets []byte
	if t.OID == InetOID {
		text = strings.TrimSuffix(text, ".")
	}
	if digits, isHex := strings.CutPrefix(strings.ToLower(text), "0x"); isHex && t.OID == CidrOID {
		var err error
		if octets, err = hex.DecodeString(digits + strings.Repeat("0", len(digits)%2)); err != nil {
			return netip.Prefix{}
		}
	} else {
		for part := range strings.SplitSeq(text, ".") {
			octet, err := strconv.ParseUint(part, 10, 8)
			if err != nil {
				return netip.Prefix{}
			}
			octets = append(octets, byte(octet))
		}
	}
	switch {
	case len(octets) == 0 || len(octets) > 4:
		return netip.Prefix{}
	case t.OID == CidrOID && bits == noMask:
		bits = classfulBits(octets)
	case bits == noMask:
		bits = 32
	}
	if t.OID == InetOID && bits/8 > len(octets) {
		return netip.Prefix{}
	}
	var address [4]byte
	copy(address[:], octets)
	return netip.PrefixFrom(netip.AddrFrom4(address), bits)
}

// classfulBits is the mask of an address's class, widened to the octets that were written.
func classfulBits(octets []byte) int {
	written := 8 * len(octets)
	switch first := octets[0]; {
	case first >= 240:
		return 32
	case first == 224 && written == 8:
		return 4
	case first >= 224 || first < 128:
		return written
	case first >= 192:
		return max(24, written)
	}
	return max(16, written)
}

func familyOf(address netip.Addr) byte {
	if address.Is4() {
		return familyIPv4
	}
	return familyIPv6
}

func encodeNetwork(dst []byte, t Type, v Value) []byte {
	network, _ := UnpackNetwork(v)
	address := network.Addr().AsSlice()
	dst = append(dst, familyOf(network.Addr()), byte(network.Bits()), byte(BoolValue(t.OID == CidrOID).word), byte(len(address)))
	return append(dst, address...)
}

func decodeNetwork(_ *Env, t Type, data []byte) (Value, error) {
	const header = 4
	invalid := func(part string) error {
		return pgerr.New(codes.InvalidBinaryRepresentation, `invalid %s in external "%s" value`, part, t)
	}
	if len(data) < header {
		return Null, checkBinarySize(data, header)
	}
	size := map[byte]int{familyIPv4: 4, familyIPv6: 16}[data[0]]
	switch {
	case size == 0:
		return Null, invalid("address family")
	case int(data[1]) > 8*size:
		return Null, invalid("bits")
	case int(data[3]) != size:
		return Null, invalid("length")
	}
	if err := checkBinarySize(data[header:], size); err != nil {
		return Null, err
	}
	address, _ := netip.AddrFromSlice(data[header:])
	network := netip.PrefixFrom(address, int(data[1]))
	if t.OID == CidrOID && network != network.Masked() {
		return Null, pgerr.New(codes.InvalidBinaryRepresentation, `invalid external "cidr" value`).WithDetail("Value has bits set to right of mask.")
	}
	return NetworkValue(t, network), nil
}

// networkKey orders by family, network, length of the mask, and then host.
func networkKey(dst []byte, _ *Env, _ Type, v Value) []byte {
	network, err := UnpackNetwork(v)
	if err != nil {
		return appendMalformedKey(dst, v)
	}
	dst = append(append(dst, familyOf(network.Addr())), network.Masked().Addr().AsSlice()...)
	return append(append(dst, byte(network.Bits())), network.Addr().AsSlice()...)
}

// appendMalformedKey puts last a text that history has kept from before its column had the type.
func appendMalformedKey(dst []byte, v Value) []byte {
	return appendStringKey(append(dst, 0xff), Canonical, v.text)
}
