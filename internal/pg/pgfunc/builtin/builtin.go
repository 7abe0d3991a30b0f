// Package builtin registers every family of functions that needs nothing but its arguments and the session.
package builtin

import (
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/aggfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/arrayfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/bitfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/citextfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/cryptofn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/formatfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/hashfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/hstorefn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/jsonfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/ltreefn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/mathfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/moneyfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/netfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/pointfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/rangefn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/regexfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/searchfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/seqfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/sessionfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/spellingfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/textfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/timefn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/trigramfn"
)
