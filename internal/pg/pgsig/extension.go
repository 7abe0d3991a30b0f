package pgsig

import "github.com/yoda-proxy/yoda/internal/pg/pgtypes"

// Extension is one of Postgres's extensions whose functions are built in, and that a database can install.
type Extension struct {
	Name, Version, Comment string
	// Lacks lists the prefixes of its functions that are not written here.
	Lacks []string
}

// StatementStatistics can be installed but not read, as on a Postgres that has not preloaded it.
const StatementStatistics = "pg_stat_statements"

// Extensions are those that migrations commonly create.
var Extensions = []Extension{
	{Name: "pgcrypto", Version: "1.3", Comment: "cryptographic functions", Lacks: []string{"pgp_pub", "pgp_key", "pgp_armor", "armor", "dearmor"}},
	{Name: "btree_gin", Version: "1.3", Comment: "support for indexing common datatypes in GIN"},
	{Name: "btree_gist", Version: "1.7", Comment: "support for indexing common datatypes in GiST"},
	{Name: "citext", Version: "1.6", Comment: "data type for case-insensitive character strings"},
	{
		Name: "fuzzystrmatch", Version: "1.1", Comment: "determine similarities and distance between strings",
		Lacks: []string{"levenshtein_less_equal", "metaphone", "dmetaphone", "difference", "text_soundex"},
	},
	{Name: "hstore", Version: "1.8", Comment: "data type for storing sets of (key, value) pairs"},
	{Name: "ltree", Version: "1.2", Comment: "data type for hierarchical tree-like structures"},
	{
		Name: StatementStatistics, Version: "1.10", Comment: "track planning and execution statistics of all SQL statements executed",
		Lacks: []string{StatementStatistics},
	},
	{Name: "pg_trgm", Version: "1.6", Comment: "text similarity measurement and index searching based on trigrams"},
	{Name: "unaccent", Version: "1.1", Comment: "text search dictionary that removes accents"},
	{Name: "uuid-ossp", Version: "1.1", Comment: "generate universally unique identifiers (UUIDs)"},
}

// FindExtension returns nil for one that is not built in.
func FindExtension(name string) *Extension {
	for i := range Extensions {
		if Extensions[i].Name == name {
			return &Extensions[i]
		}
	}
	return nil
}

// extensionProcs have their extension's name in place of a schema, which only an installation has.
func extensionProcs() (procs []*Proc) {
	const text, bytea, uuid = pgtypes.TextOID, pgtypes.ByteaOID, pgtypes.UUIDOID
	add := func(extension, name string, volatility Volatility, result pgtypes.OID, args ...pgtypes.OID) {
		procs = append(procs, &Proc{Schema: extension, InExtension: true, Name: name, Args: args, Result: result, Volatility: volatility, Strict: true})
	}
	for _, name := range []string{"uuid_generate_v1", "uuid_generate_v1mc", "uuid_generate_v4"} {
		add("uuid-ossp", name, Volatile, uuid)
	}
	for _, name := range []string{"uuid_generate_v3", "uuid_generate_v5"} {
		add("uuid-ossp", name, Immutable, uuid, uuid, text)
	}
	for _, name := range []string{"uuid_nil", "uuid_ns_dns", "uuid_ns_url", "uuid_ns_oid", "uuid_ns_x500"} {
		add("uuid-ossp", name, Immutable, uuid)
	}
	add("unaccent", "unaccent", Stable, text, text)
	add("unaccent", "unaccent", Stable, text, pgtypes.RegDictionaryOID, text)
	add("fuzzystrmatch", "soundex", Immutable, text, text)
	add("fuzzystrmatch", "levenshtein", Immutable, pgtypes.Int4OID, text, text)
	add("fuzzystrmatch", "levenshtein", Immutable, pgtypes.Int4OID, text, text, pgtypes.Int4OID, pgtypes.Int4OID, pgtypes.Int4OID)
	add("pgcrypto", "gen_random_uuid", Volatile, uuid)
	add("pgcrypto", "gen_random_bytes", Volatile, bytea, pgtypes.Int4OID)
	for _, data := range []pgtypes.OID{text, bytea} {
		add("pgcrypto", "digest", Immutable, bytea, data, text)
		add("pgcrypto", "hmac", Immutable, bytea, data, data, text)
	}
	add("pgcrypto", "crypt", Immutable, text, text, text)
	add("pgcrypto", "gen_salt", Volatile, text, text)
	add("pgcrypto", "gen_salt", Volatile, text, text, pgtypes.Int4OID)
	for _, name := range []string{"encrypt", "decrypt"} {
		add("pgcrypto", name, Immutable, bytea, bytea, bytea, text)
		add("pgcrypto", name+"_iv", Immutable, bytea, bytea, bytea, bytea, text)
	}
	for _, options := range [][]pgtypes.OID{{text}, {text, text}} {
		for i, suffix := range []string{"", "_bytea"} {
			plain := []pgtypes.OID{text, bytea}[i]
			add("pgcrypto", "pgp_sym_encrypt"+suffix, Volatile, bytea, append([]pgtypes.OID{plain}, options...)...)
			add("pgcrypto", "pgp_sym_decrypt"+suffix, Immutable, plain, append([]pgtypes.OID{bytea}, options...)...)
		}
	}
	return procs
}
