package cryptofn

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	"golang.org/x/crypto/blowfish" //nolint:staticcheck // bcrypt is made of it, and the bcrypt package takes no salt.

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	pgfunc.RegisterScalar("pgcrypto.crypt(text,text)", crypt)
	pgfunc.RegisterScalar("pgcrypto.gen_salt(text)", newSalt)
	pgfunc.RegisterScalar("pgcrypto.gen_salt(text,int4)", newSalt)
}

const (
	bcryptPrefix, md5Prefix = "$2a$", "$1$"
	leastCost, mostCost     = 4, 31
	md5Rounds               = 1000
	md5Alphabet             = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

var (
	errRounds      = pgerr.New(codes.InvalidParameterValue, "gen_salt: Incorrect number of rounds")
	bcryptEncoding = base64.NewEncoding("./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789").WithPadding(base64.NoPadding)
	bcryptSetting  = regexp.MustCompile(`^\$2a\$([0-2]\d|3[01])\$([./A-Za-z0-9]{22})`)
)

func randomData(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	return data
}

func newSalt(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	var rounds int64
	if len(args) > 1 {
		rounds = args[1].Int()
	}
	switch method := strings.ToLower(args[0].Text()); method {
	case "md5":
		if rounds != 0 && rounds != md5Rounds {
			return pgtypes.Null, errRounds
		}
		return pgtypes.TextValue(md5Prefix + base64.NewEncoding(md5Alphabet).EncodeToString(randomData(6))), nil
	case "bf":
		if rounds == 0 {
			rounds = 6
		}
		if rounds < leastCost || rounds > mostCost {
			return pgtypes.Null, errRounds
		}
		return pgtypes.TextValue(fmt.Sprintf("%s%02d$%s", bcryptPrefix, rounds, bcryptEncoding.EncodeToString(randomData(16)))), nil
	case "des", "xdes":
		return pgtypes.Null, pgerr.Unsupported(`the password hash "%s"`, method)
	}
	return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, "gen_salt: Unknown salt algorithm")
}

func crypt(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	switch password, setting := args[0].Text(), args[1].Text(); {
	case strings.HasPrefix(setting, bcryptPrefix):
		hashed, err := bcrypt(call.Ctx, password, setting)
		return pgtypes.TextValue(hashed), err
	case strings.HasPrefix(setting, md5Prefix):
		const longestSalt = 8
		salt, _, _ := strings.Cut(setting[len(md5Prefix):], "$")
		hashed := md5Crypt(password, salt[:min(len(salt), longestSalt)])
		return pgtypes.TextValue(hashed), pgtypes.CheckEncoding(hashed)
	case len(setting) < 2:
		return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, "invalid salt")
	}
	return pgtypes.Null, pgerr.Unsupported("crypt() with a salt other than of bf or md5")
}

func bcrypt(ctx context.Context, password, setting string) (string, error) {
	parts := bcryptSetting.FindStringSubmatch(setting)
	if parts == nil {
		return "", pgerr.New(codes.InvalidParameterValue, "invalid salt")
	}
	cost, _ := strconv.Atoi(parts[1])
	salt, err := bcryptEncoding.DecodeString(parts[2])
	if err != nil || cost < leastCost {
		return "", pgerr.New(codes.InvalidParameterValue, "invalid salt")
	}
	key := []byte(password + "\x00")
	cipher, err := blowfish.NewSaltedCipher(key, salt)
	if err != nil {
		return "", err
	}
	for range 1 << cost {
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		blowfish.ExpandKey(key, cipher)
		blowfish.ExpandKey(salt, cipher)
	}
	sum := []byte("OrpheanBeholderScryDoubt")
	for i := range 64 * len(sum) / blowfish.BlockSize {
		block := sum[i*blowfish.BlockSize%len(sum):]
		cipher.Encrypt(block, block)
	}
	return bcryptPrefix + parts[1] + "$" + bcryptEncoding.EncodeToString(salt) + bcryptEncoding.EncodeToString(sum[:len(sum)-1]), nil
}

func md5Crypt(password, salt string) string {
	sumOf := func(text string) string {
		sum := md5.Sum([]byte(text))
		return string(sum[:])
	}
	either := func(first bool, a, b string) string {
		if first {
			return a
		}
		return b
	}
	start := password + md5Prefix + salt + strings.Repeat(sumOf(password+salt+password), len(password)/md5.Size+1)[:len(password)]
	for n := len(password); n > 0; n >>= 1 {
		start += either(n%2 == 1, "\x00", password[:1])
	}
	sum := sumOf(start)
	for i := range md5Rounds {
		sum = sumOf(either(i%2 == 1, password, sum) + either(i%3 != 0, salt, "") + either(i%7 != 0, password, "") + either(i%2 == 1, sum, password))
	}
	text := []byte(md5Prefix + salt + "$")
	for _, group := range [][]int{{0, 6, 12}, {1, 7, 13}, {2, 8, 14}, {3, 9, 15}, {4, 10, 5}, {11}} {
		n := 0
		for _, at := range group {
			n = n<<8 | int(sum[at])
		}
		for range len(group) + 1 {
			text, n = append(text, md5Alphabet[n%64]), n/64
		}
	}
	return string(text)
}
