package traits

/*
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif
#cgo noescape strxfrm_l
#cgo nocallback strxfrm_l

#ifdef __GLIBC__
#include <gnu/libc-version.h>
static const char *collation_version(void) { return gnu_get_libc_version(); }
#else
static const char *collation_version(void) { return ""; }
#endif

static locale_t open_collation(const char *name) { return newlocale(LC_COLLATE_MASK, name, (locale_t)0); }
*/
import "C"

import (
	"slices"
	"sync"
	"unsafe"
)

// libcVersion is what Postgres records as a libc collation's version. It is empty where the C library has none.
func libcVersion() string { return C.GoString(C.collation_version()) }

// locale is one of the C library's text orders.
type locale struct{ handle C.locale_t }

// locales holds each one that has been opened, for good: queries may use it at any time.
var locales sync.Map

// openLocale returns nil if this machine lacks the locale.
func openLocale(name string) *locale {
	if known, found := locales.Load(name); found {
		return known.(*locale)
	}
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	handle := C.open_collation(cName)
	if handle == nil {
		return nil
	}
	known, _ := locales.LoadOrStore(name, &locale{handle})
	return known.(*locale)
}

// AppendKey implements pgtypes.Collation.
func (l *locale) AppendKey(dst []byte, text string) []byte {
	var small [128]byte
	terminated := append(append(small[:0], text...), 0)
	// A key has several levels, each of about a byte or two for a character.
	for needed := 8*len(text) + 16; ; {
		dst = slices.Grow(dst, needed)
		room := dst[len(dst):cap(dst)]
		size := int(C.strxfrm_l((*C.char)(unsafe.Pointer(&room[0])), (*C.char)(unsafe.Pointer(&terminated[0])), C.size_t(len(room)), l.handle))
		if size < len(room) {
			return dst[:len(dst)+size]
		}
		needed = size + 1
	}
}
