package catalog

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Privileges is a set of them.
type Privileges uint16

// The privileges, in the order in which Postgres lists them. Files hold these numbers.
const (
	MayInsert Privileges = 1 << iota
	MaySelect
	MayUpdate
	MayDelete
	MayTruncate
	MayReference
	MayTrigger
	MayExecute
	MayUse
	MayCreate
	MayCreateTemporary
	MayConnect

	// ColumnPrivileges are those that can be held on single columns.
	ColumnPrivileges = MayInsert | MaySelect | MayUpdate | MayReference
)

const privilegeLetters = "arwdDxtXUCTc"

var privilegeNames = strings.Fields("INSERT SELECT UPDATE DELETE TRUNCATE REFERENCES TRIGGER EXECUTE USAGE CREATE TEMPORARY CONNECT")

// PrivilegeNamed reads a keyword in any case. It is zero if there is no such privilege.
func PrivilegeNamed(name string) Privileges {
	if name = strings.ToUpper(name); name == "TEMP" {
		return MayCreateTemporary
	} else if at := slices.Index(privilegeNames, name); at >= 0 {
		return 1 << at
	}
	return 0
}

// Each yields the set's privileges one by one, with their keywords.
func (p Privileges) Each() iter.Seq2[Privileges, string] {
	return func(yield func(Privileges, string) bool) {
		for at, name := range privilegeNames {
			if one := Privileges(1) << at; p&one != 0 && !yield(one, name) {
				return
			}
		}
	}
}

// ObjectKind is a kind of object that has privileges, by its letter in acldefault().
type ObjectKind string

// The kinds.
const (
	OnTable    ObjectKind = "r"
	OnSequence ObjectKind = "s"
	OnRoutine  ObjectKind = "f"
	OnType     ObjectKind = "T"
	OnSchema   ObjectKind = "n"
	OnDatabase ObjectKind = "d"
)

// Privileges returns all that the kind has, and those that everyone starts with.
func (k ObjectKind) Privileges() (all, public Privileges) {
	switch k {
	case OnTable:
		return ColumnPrivileges | MayDelete | MayTruncate | MayTrigger, 0
	case OnSequence:
		return MaySelect | MayUpdate | MayUse, 0
	case OnRoutine:
		return MayExecute, MayExecute
	case OnType:
		return MayUse, MayUse
	case OnSchema:
		return MayUse | MayCreate, 0
	}
	return MayCreate | MayCreateTemporary | MayConnect, MayCreateTemporary | MayConnect
}

// InitialACL is what holds for an object on which nothing has been granted or revoked.
func (k ObjectKind) InitialACL(owner pgtypes.OID) ACL {
	all, public := k.Privileges()
	return ACL{}.With(Grant{Grantee: PublicRole, Grantor: owner, Privileges: public}).With(Grant{Grantee: owner, Grantor: owner, Privileges: all})
}

// Grant is what one role has been given by another. Options are the privileges that it may pass on.
type Grant struct {
	Grantee, Grantor    pgtypes.OID
	Privileges, Options Privileges
}

// Letters spells the privileges as an aclitem does.
func (g Grant) Letters() string {
	var letters []byte
	for at, letter := range []byte(privilegeLetters) {
		if g.Privileges&(1<<at) != 0 {
			letters = append(letters, letter)
		}
		if g.Options&(1<<at) != 0 {
			letters = append(letters, '*')
		}
	}
	return string(letters)
}

// ACL lists the grants on an object. It is never changed in place.
type ACL []Grant

func (acl ACL) find(g Grant) int {
	return slices.IndexFunc(acl, func(other Grant) bool { return other.Grantee == g.Grantee && other.Grantor == g.Grantor })
}

// With adds a grant.
func (acl ACL) With(g Grant) ACL {
	acl = append(ACL{}, acl...)
	if at := acl.find(g); at >= 0 {
		acl[at].Privileges |= g.Privileges
		acl[at].Options |= g.Options
	} else if g.Privileges != 0 {
		acl = append(acl, g)
	}
	return acl
}

// Without takes a grant away. lost are the options that have gone.
func (acl ACL) Without(g Grant) (rest ACL, lost Privileges) {
	rest = append(ACL{}, acl...)
	at := rest.find(g)
	if at < 0 {
		return rest, 0
	}
	lost = rest[at].Options & (g.Privileges | g.Options)
	rest[at].Options &^= lost
	if rest[at].Privileges &^= g.Privileges; rest[at].Privileges == 0 {
		rest = slices.Delete(rest, at, at+1)
	}
	return rest, lost
}

// HandedOver puts a new owner in the place of the old one.
func (acl ACL) HandedOver(from, to pgtypes.OID) ACL {
	handed := acl[:0:0]
	for _, g := range acl {
		if g.Grantee == from {
			g.Grantee = to
		}
		if g.Grantor == from {
			g.Grantor = to
		}
		handed = handed.With(g)
	}
	return handed
}

// Sorted orders the grants by their roles, so that equal lists are the same.
func (acl ACL) Sorted() ACL {
	sorted := append(ACL{}, acl...)
	slices.SortFunc(sorted, func(a, b Grant) int {
		return cmp.Or(cmp.Compare(a.Grantee, b.Grantee), cmp.Compare(a.Grantor, b.Grantor))
	})
	return sorted
}

// Mentions reports whether a role has given or been given anything.
func (acl ACL) Mentions(role pgtypes.OID) bool {
	return slices.ContainsFunc(acl, func(g Grant) bool { return g.Grantee == role || g.Grantor == role })
}

// Gives sums up what a role has been given, itself or through others.
func (acl ACL) Gives(role *Role) (privileges, options Privileges) {
	for _, g := range acl {
		if role.isMeantBy(g.Grantee) {
			privileges, options = privileges|g.Privileges, options|g.Options
		}
	}
	return privileges, options
}

// DefaultACL is what ALTER DEFAULT PRIVILEGES has set for one role's new objects of a kind. With a Schema it adds to the one without.
type DefaultACL struct {
	OID, Role, Schema pgtypes.OID
	Kind              ObjectKind
	ACL               ACL
}
