// Package cryptofn has the functions of the extension uuid-ossp, and the hashes, raw ciphers and random values of pgcrypto.
package cryptofn

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"strings"

	"github.com/google/uuid"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for name, id := range map[string]uuid.UUID{
		"nil": uuid.Nil, "ns_dns": uuid.NameSpaceDNS, "ns_url": uuid.NameSpaceURL, "ns_oid": uuid.NameSpaceOID, "ns_x500": uuid.NameSpaceX500,
	} {
		pgfunc.RegisterScalar("uuid-ossp.uuid_"+name+"()", generated(func() (uuid.UUID, error) { return id, nil }))
	}
	pgfunc.RegisterScalar("uuid-ossp.uuid_generate_v1()", generated(uuid.NewUUID))
	pgfunc.RegisterScalar("uuid-ossp.uuid_generate_v1mc()", generated(timeWithRandomNode))
	pgfunc.RegisterScalar("uuid-ossp.uuid_generate_v3(uuid,text)", named(uuid.NewMD5))
	pgfunc.RegisterScalar("uuid-ossp.uuid_generate_v4()", generated(uuid.NewRandom))
	pgfunc.RegisterScalar("uuid-ossp.uuid_generate_v5(uuid,text)", named(uuid.NewSHA1))
	pgfunc.RegisterScalar("pgcrypto.gen_random_uuid()", generated(uuid.NewRandom))
	pgfunc.RegisterScalar("pgcrypto.gen_random_bytes(int4)", randomBytes)
	for _, data := range []string{"text", "bytea"} {
		pgfunc.RegisterScalar("pgcrypto.digest("+data+",text)", digest)
		pgfunc.RegisterScalar("pgcrypto.hmac("+data+","+data+",text)", digest)
	}
}

func generated(next func() (uuid.UUID, error)) pgfunc.Scalar {
	return func(*pgfunc.Call, []pgtypes.Value) (pgtypes.Value, error) {
		id, err := next()
		return pgtypes.UUIDValue(id), err
	}
}

func timeWithRandomNode() (uuid.UUID, error) {
	const node, multicastAndLocal = 10, 0x03
	id, err := uuid.NewUUID()
	_, _ = rand.Read(id[node:]) // It never fails.
	id[node] |= multicastAndLocal
	return id, err
}

func named(derive func(uuid.UUID, []byte) uuid.UUID) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.UUIDValue(derive(args[0].UUID(), []byte(args[1].Text()))), nil
	}
}

func randomBytes(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	const most = 1024
	if args[0].Int() < 1 || args[0].Int() > most {
		return pgtypes.Null, pgerr.New(codes.ExternalRoutineInvocationException, "Length not in range")
	}
	return pgtypes.TextValue(string(randomData(int(args[0].Int())))), nil
}

var hashes = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

// digest takes the data, then the key if it is hmac, and last the hash's name.
func digest(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	name := args[len(args)-1].Text()
	start := hashes[strings.ToLower(name)]
	if start == nil { // Postgres knows as many others as its OpenSSL does.
		return pgtypes.Null, pgerr.Unsupported(`the hash "%s"`, name)
	}
	sum := start()
	if len(args) > 2 {
		sum = hmac.New(start, []byte(args[1].Text()))
	}
	sum.Write([]byte(args[0].Text()))
	return pgtypes.TextValue(string(sum.Sum(nil))), nil
}
