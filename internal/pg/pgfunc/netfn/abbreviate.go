package netfn

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// abbreviate leaves out the parts of a cidr that lie beyond its mask.
func abbreviate(n netip.Prefix) string {
	var text string
	switch bytes := n.Addr().AsSlice(); {
	case n.Addr().Is4():
		text = dotted(bytes[:max(1, (n.Bits()+7)/8)])
	case n.Bits() == 0:
		text = "::"
	default:
		text = abbreviateIPv6(bytes, n.Bits())
	}
	return text + "/" + strconv.Itoa(n.Bits())
}

func dotted(octets []byte) string {
	parts := make([]string, len(octets))
	for i, octet := range octets {
		parts[i] = strconv.Itoa(int(octet))
	}
	return strings.Join(parts, ".")
}

func abbreviateIPv6(bytes []byte, bits int) string {
	words := make([]uint16, max(2, (bits+15)/16))
	for i := range words {
		words[i] = binary.BigEndian.Uint16(bytes[2*i:])
	}
	start, length := elidedRun(words)
	const ipv4Word = 6
	endsInIPv4 := length != len(words) && start == 0 &&
		(length == ipv4Word || length == ipv4Word-1 && words[length] == 0xffff || length == ipv4Word+1 && bytes[14] != 0 && bytes[15] != 1)
	text := ""
	for i, word := range words {
		switch elided := i >= start && i < start+length; {
		case elided:
			if i == start {
				text += ":"
			}
			if i == len(words)-1 {
				text += ":"
			}
		case endsInIPv4 && i == ipv4Word:
			text += ":" + dotted(bytes[2*i:2*i+2])
		case endsInIPv4 && i > ipv4Word:
			text += "." + dotted(bytes[2*i:(bits+7)/8])
		case text == "":
			text = fmt.Sprintf("%x", word)
		default:
			text += fmt.Sprintf(":%x", word)
		}
	}
	return text
}

// elidedRun finds the words that Postgres leaves out. It goes on counting a run of zeros that is not the longest so far
// into the next one, so the result may cover other words too.
func elidedRun(words []uint16) (start, length int) {
	first, count := 0, 0
	for i, word := range append(words, 1) {
		switch {
		case word == 0 && count == 0:
			first, count = i, 1
		case word == 0:
			count++
		case count > length:
			start, length, count = first, count, 0
		}
	}
	return start, length
}
