package traits

/*
#cgo linux LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#cgo noescape sort_key
#cgo nocallback sort_key
#cgo noescape change_case
#cgo nocallback change_case

// Each of these calls a function of ICU by its address. A status above zero is a failure.
static void *open_collator(void *f, const char *locale) {
	int status = 0;
	void *collator = ((void *(*)(const char *, int *))f)(locale, &status);
	return status > 0 ? NULL : collator;
}
static void close_collator(void *f, void *collator) { ((void (*)(void *))f)(collator); }
static void collator_version(void *f, void *collator, uint8_t *version) { ((void (*)(void *, uint8_t *))f)(collator, version); }
static int32_t sort_key(void *f, void *collator, const uint16_t *text, int32_t length, uint8_t *key, int32_t room) {
	return ((int32_t (*)(void *, const uint16_t *, int32_t, uint8_t *, int32_t))f)(collator, text, length, key, room);
}
static int32_t change_case(void *f, const char *locale, const uint16_t *text, int32_t length, uint16_t *changed, int32_t room) {
	int status = 0;
	return ((int32_t (*)(uint16_t *, int32_t, const uint16_t *, int32_t, const char *, int *))f)(changed, room, text, length, locale, &status);
}
*/
import "C"

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
	"unsafe"
)

// icuLibrary is one release of ICU on this machine. It is loaded at run time, so that the proxy runs without it.
type icuLibrary struct {
	open, close, version, sortKey, lower, upper unsafe.Pointer
}

// icuLibraries has every release that the dynamic linker finds, newest first. A release's number is in all its names.
var icuLibraries = sync.OnceValue(func() (libraries []*icuLibrary) {
	const oldest, newest = 55, 120
	for release := newest; release >= oldest; release-- {
		for _, file := range []string{"libicui18n.so.%d", "libicui18n.%d.dylib"} {
			if library := loadICU(fmt.Sprintf(file, release), release); library != nil {
				libraries = append(libraries, library)
			}
		}
	}
	return libraries
})

func loadICU(file string, release int) *icuLibrary {
	path := C.CString(file)
	defer C.free(unsafe.Pointer(path))
	handle := C.dlopen(path, C.RTLD_NOW|C.RTLD_LOCAL)
	if handle == nil {
		return nil
	}
	l := &icuLibrary{}
	for name, function := range map[string]*unsafe.Pointer{
		"ucol_open": &l.open, "ucol_close": &l.close, "ucol_getVersion": &l.version, "ucol_getSortKey": &l.sortKey,
		"u_strToLower": &l.lower, "u_strToUpper": &l.upper,
	} {
		symbol := C.CString(fmt.Sprintf("%s_%d", name, release))
		*function = C.dlsym(handle, symbol)
		if C.free(unsafe.Pointer(symbol)); *function == nil {
			return nil
		}
	}
	return l
}

// icuLocale is one of ICU's text orders, with its way of changing case.
type icuLocale struct {
	library  *icuLibrary
	collator unsafe.Pointer
	name     *C.char
}

// icuLocales holds those that have been opened, for good, by name and version: queries may use them at any time.
var icuLocales sync.Map

// openICU returns the locale in each release whose collator has that version. Several releases may share one.
func openICU(name, version string) []*icuLocale {
	key := [2]string{name, version}
	if known, found := icuLocales.Load(key); found {
		return known.([]*icuLocale)
	}
	var opened []*icuLocale
	for _, library := range icuLibraries() {
		l := &icuLocale{library: library, name: C.CString(name)}
		if l.collator = C.open_collator(library.open, l.name); l.collator != nil && l.version() == version {
			opened = append(opened, l)
			continue
		}
		C.close_collator(library.close, l.collator)
		C.free(unsafe.Pointer(l.name))
	}
	known, _ := icuLocales.LoadOrStore(key, opened)
	return known.([]*icuLocale)
}

// version is spelled as ICU and Postgres do: two numbers, and up to two more unless they are zero.
func (l *icuLocale) version() string {
	var parts [4]C.uint8_t
	C.collator_version(l.library.version, l.collator, &parts[0])
	rest := fmt.Sprintf(".%d.%d", parts[2], parts[3])
	return fmt.Sprintf("%d.%d", parts[0], parts[1]) + strings.TrimSuffix(strings.TrimSuffix(rest, ".0"), ".0")
}

// appendUTF16 also appends a zero, so that there is a first unit to point to.
func appendUTF16(units []uint16, text string) []uint16 {
	for _, r := range text {
		units = utf16.AppendRune(units, r)
	}
	return append(units, 0)
}

// AppendKey implements pgtypes.Collation.
func (l *icuLocale) AppendKey(dst []byte, text string) []byte {
	var small [128]uint16
	units := appendUTF16(small[:0], text)
	for needed := 2*len(text) + 16; ; {
		dst = slices.Grow(dst, needed)
		room := dst[len(dst):cap(dst)]
		// The size counts the zero that ends the key.
		needed = int(C.sort_key(l.library.sortKey, l.collator, (*C.uint16_t)(&units[0]), C.int32_t(len(units)-1), (*C.uint8_t)(&room[0]), C.int32_t(len(room))))
		if needed <= len(room) {
			return dst[:len(dst)+needed-1]
		}
	}
}

// Lower implements pgtypes.Casing.
func (l *icuLocale) Lower(text string) string { return l.changeCase(l.library.lower, text) }

// Upper implements pgtypes.Casing.
func (l *icuLocale) Upper(text string) string { return l.changeCase(l.library.upper, text) }

func (l *icuLocale) changeCase(function unsafe.Pointer, text string) string {
	var small [128]uint16
	units := appendUTF16(small[:0], text)
	for needed := len(units); ; {
		changed := make([]uint16, needed)
		needed = int(C.change_case(function, l.name, (*C.uint16_t)(&units[0]), C.int32_t(len(units)-1), (*C.uint16_t)(&changed[0]), C.int32_t(len(changed))))
		if needed <= len(changed) {
			return string(utf16.Decode(changed[:needed]))
		}
	}
}
