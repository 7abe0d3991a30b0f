package skim

import (
	"bytes"
	"math/bits"
)

// Settings is a set of settings, in which some names share a place.
type Settings uint32

const settingPlaces = 32

// AnySetting stands for one whose name is not known.
const AnySetting Settings = 1 << (settingPlaces - 1)

// SettingNamed goes by the last part of a name, in any case.
func SettingNamed(name []byte) Settings {
	const lowerCase, prime = 0x20, 16777619
	var hash uint32
	for _, b := range name[bytes.LastIndexByte(name, '.')+1:] {
		hash = (hash ^ uint32(b|lowerCase)) * prime
	}
	return 1 << (hash % (settingPlaces - 1))
}

// Assignments tells one state of a connection's settings from another by the statements that it has sent, without asking
// for their values. It misses some changes, so nothing but speed may depend on it.
type Assignments [settingPlaces]Hash

// Note takes in the values of a statement that assigns to some settings.
func (a *Assignments) Note(assigned Settings, values Hash) {
	for ; assigned != 0; assigned &= assigned - 1 {
		a[bits.TrailingZeros32(uint32(assigned))] = values
	}
}

// Into returns the hash of a statement's values after those of the settings that it reads.
func (a *Assignments) Into(values Hash, read Settings) Hash {
	if read != 0 {
		read |= AnySetting
	}
	for ; read != 0; read &= read - 1 {
		values = values.Mix(uint64(a[bits.TrailingZeros32(uint32(read))]))
	}
	return values
}
