package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// The roles that every server with its own catalog has.
const (
	// OwnerRole is the first superuser. Whoever gets in under a name that no role has is this one.
	OwnerRole         pgtypes.OID = 10
	DatabaseOwnerRole pgtypes.OID = 6171
	readAllRole       pgtypes.OID = 6181
	writeAllRole      pgtypes.OID = 6182
	SignalRole        pgtypes.OID = 4200
	MonitorRole       pgtypes.OID = 3373
	StatisticsRole    pgtypes.OID = 3375

	// OwnerName is what OwnerRole is called by those who are not connected as it.
	OwnerName = "postgres"
)

// Account is a role's definition: a row of pg_authid.
type Account struct {
	OID                                                                    pgtypes.OID
	Name                                                                   string
	Superuser, Inherit, CreateRole, CreateDB, Login, Replication, Bypasses bool
	// ConnectionLimit is negative for none.
	ConnectionLimit int32
	// Verifier checks the password. ValidUntil is the timestamptz at which that expires.
	Verifier   string `json:",omitempty"`
	ValidUntil *int64 `json:",omitempty"`
	Comment    string `json:",omitempty"`
}

var builtinAccounts = func() []Account {
	all := []Account{{
		OID: OwnerRole, Name: OwnerName, Superuser: true, Inherit: true, CreateRole: true, CreateDB: true, Login: true, Replication: true,
		Bypasses: true, ConnectionLimit: -1,
	}}
	predefined := map[pgtypes.OID]string{
		DatabaseOwnerRole: "pg_database_owner", readAllRole: "pg_read_all_data", writeAllRole: "pg_write_all_data", SignalRole: "pg_signal_backend",
		MonitorRole: "pg_monitor", 3374: "pg_read_all_settings", StatisticsRole: "pg_read_all_stats", 3377: "pg_stat_scan_tables", 4544: "pg_checkpoint",
		4569: "pg_read_server_files", 4570: "pg_write_server_files", 4571: "pg_execute_server_program",
	}
	for _, oid := range slices.Sorted(maps.Keys(predefined)) {
		all = append(all, Account{OID: oid, Name: predefined[oid], Inherit: true, ConnectionLimit: -1})
	}
	return all
}()

// Membership is a row of pg_auth_members.
type Membership struct {
	Role, Member, Grantor pgtypes.OID
	Admin                 bool
}

// FirstDatabase is the key of a server's first database, whose name may change. That of any other is its name.
const FirstDatabase = "@first"

// Presets are the settings with which connections start, each as name=value. A zero Role or Database stands for all.
type Presets struct {
	Role     pgtypes.OID
	Database string
	Settings []string
}

// Cluster is what all of a server's databases share. The first one stores it. It is immutable, like a Catalog.
type Cluster struct {
	// Created counts the roles that there have ever been, since an OID is never used again.
	Created     pgtypes.OID
	Accounts    []Account
	Memberships []Membership
	// Databases are by their keys.
	Databases map[string]Protection
	Presets   []Presets
	// Retired are the names that roles have had. A client that still uses one must not get in as the owner.
	Retired []string `json:",omitempty"`
}

// noRoles is the Cluster of a server on which none has been made.
var noRoles = &Cluster{}

// Clone returns a copy that can be changed.
func (c *Cluster) Clone() *Cluster {
	clone := &Cluster{c.Created, slices.Clone(c.Accounts), slices.Clone(c.Memberships), map[string]Protection{}, slices.Clone(c.Presets), slices.Clip(c.Retired)}
	maps.Copy(clone.Databases, c.Databases)
	return clone
}

// AllAccounts lists the built-in roles, and then the users'.
func (c *Cluster) AllAccounts() []Account { return slices.Concat(builtinAccounts, c.Accounts) }

func (c *Cluster) find(matches func(*Account) bool) *Account {
	for _, accounts := range [][]Account{c.Accounts, builtinAccounts} {
		for i := range accounts {
			if matches(&accounts[i]) {
				return &accounts[i]
			}
		}
	}
	return nil
}

// Account finds a role by OID, or returns nil.
func (c *Cluster) Account(oid pgtypes.OID) *Account {
	return c.find(func(a *Account) bool { return a.OID == oid })
}

// AccountNamed finds a role by name, or returns nil.
func (c *Cluster) AccountNamed(name string) *Account {
	return c.find(func(a *Account) bool { return a.Name == name })
}

// Database returns the owner of one, and the grants on it.
func (c *Cluster) Database(key string) Protection {
	p := c.Databases[key]
	p.Owner = cmp.Or(p.Owner, OwnerRole)
	return p
}

// ForgetDatabase removes all that is about one.
func (c *Cluster) ForgetDatabase(key string) {
	delete(c.Databases, key)
	c.Presets = slices.DeleteFunc(c.Presets, func(p Presets) bool { return p.Database == key })
}

// Retire notes that a role has lost its name.
func (c *Cluster) Retire(name string) {
	if !slices.Contains(c.Retired, name) {
		c.Retired = append(c.Retired, name)
	}
}

// PresetsOf returns those of exactly that role and database.
func (c *Cluster) PresetsOf(role pgtypes.OID, database string) []string {
	for _, p := range c.Presets {
		if p.Role == role && p.Database == database {
			return p.Settings
		}
	}
	return nil
}

// Cluster returns the one that is stored in the database.
func (c *Catalog) Cluster() *Cluster { return cmp.Or(c.cluster, noRoles) }

// PutCluster replaces it.
func (c *Catalog) PutCluster(cluster *Cluster) { c.cluster = cluster }
