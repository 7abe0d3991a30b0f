// Package sessionfn implements the functions that read or change a connection's state, or describe the server.
package sessionfn

import (
	"context"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/advisory"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/notify"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
)

// Session is what these functions need of a connection.
type Session interface {
	pgfunc.Session
	Parameters() *settings.Settings
	AdvisoryLocks() *advisory.Holder
	Notifications() *notify.Client
	TriggerDepth() int
	Notice(notice *pgerr.Error)
	ProcessID() uint32
	// BlockingProcesses lists those for whose locks one is waiting.
	BlockingProcesses(processID int64) []int64
	ServerStart() time.Time
	// Endpoints are not valid unless the client has come by TCP.
	Endpoints() (client, server netip.AddrPort)
	// CurrentQuery is all the text that the client sent with the running statement.
	CurrentQuery() string
	// TransactionID returns the transaction's number. It has none, and returns zero, until asked to assign one.
	TransactionID(assign bool) int64
	// Signal cancels another connection's statement, or ends the connection. It reports whether there is one.
	Signal(processID uint32, terminate bool) (found bool, err error)
}

// Syncer is a connection that has a mirror.
type Syncer interface {
	// SyncMirror waits until the mirror has all that is committed.
	SyncMirror(ctx context.Context) error
}

type (
	value    = pgtypes.Value
	function func(call *pgfunc.Call, s Session, args []value) (value, error)
)

var void = pgtypes.TextValue("")

func register(signature string, f function) {
	pgfunc.RegisterSessionScalar(signature, func(call *pgfunc.Call, args []value) (value, error) {
		s, capable := call.Session.(Session)
		if !capable {
			return pgtypes.Null, pgerr.Unsupported("%s in this place", signature)
		}
		return f(call, s, args)
	})
}

// registerFact adds a function without arguments that cannot fail.
func registerFact(name string, f func(Session) value) {
	register(name+"()", func(_ *pgfunc.Call, s Session, _ []value) (value, error) { return f(s), nil })
}

func registerConstant(name string, v value) {
	pgfunc.RegisterScalar(name+"()", func(*pgfunc.Call, []value) (value, error) { return v, nil })
}

// registerName adds a function that needs only what every session has.
func registerName(name string, f func(pgfunc.Session) value) {
	pgfunc.RegisterSessionScalar(name+"()", func(call *pgfunc.Call, _ []value) (value, error) { return f(call.Session), nil })
}

func init() {
	register("pg_trigger_depth()", func(_ *pgfunc.Call, s Session, _ []value) (value, error) {
		return pgtypes.IntValue(int64(s.TriggerDepth())), nil
	})
	registerConstant("version", pgtypes.TextValue(fmt.Sprintf("PostgreSQL %s (yoda-proxy) on %s-%s, compiled by %s, %d-bit",
		settings.ServerVersion, runtime.GOARCH, runtime.GOOS, runtime.Version(), strconv.IntSize)))
	registerConstant("getdatabaseencoding", pgtypes.TextValue("UTF8"))
	registerConstant("pg_is_in_recovery", pgtypes.BoolValue(false))
	registerConstant("pg_jit_available", pgtypes.BoolValue(false))

	for _, name := range []string{"current_user", "getpgusername"} {
		registerName(name, func(s pgfunc.Session) value { return pgtypes.TextValue(s.User()) })
	}
	registerName("session_user", func(s pgfunc.Session) value {
		name, _ := s.Setting("session_authorization")
		return pgtypes.TextValue(name)
	})
	registerName("current_database", func(s pgfunc.Session) value { return pgtypes.TextValue(s.Database()) })
	registerName("current_schema", currentSchema)
	pgfunc.RegisterSessionScalar("current_schemas(bool)", currentSchemas)
	pgfunc.RegisterSessionScalar("current_setting(text)", currentSetting)
	pgfunc.RegisterSessionScalar("current_setting(text,bool)", currentSetting)
	register("set_config(text,text,bool)", setConfig)

	registerFact("pg_client_encoding", func(s Session) value { return pgtypes.TextValue(s.Parameters().Current().Charset.Name) })
	registerFact("pg_backend_pid", func(s Session) value { return pgtypes.IntValue(int64(s.ProcessID())) })
	register("pg_blocking_pids(int4)", func(call *pgfunc.Call, s Session, args []value) (value, error) {
		var blockers []value
		for _, processID := range s.BlockingProcesses(args[0].Int()) {
			blockers = append(blockers, pgtypes.IntValue(processID))
		}
		return pgtypes.ArrayValue(call.Result, blockers), nil
	})
	for _, name := range []string{"pg_postmaster_start_time", "pg_conf_load_time"} {
		registerFact(name, func(s Session) value { return pgtypes.IntValue(pgtypes.TimestampOf(s.ServerStart())) })
	}
	registerFact("txid_current", func(s Session) value { return pgtypes.IntValue(s.TransactionID(true)) })
	registerFact("txid_current_if_assigned", func(s Session) value {
		if id := s.TransactionID(false); id != 0 {
			return pgtypes.IntValue(id)
		}
		return pgtypes.Null
	})
	registerFact("current_query", func(s Session) value { return pgtypes.TextValue(s.CurrentQuery()) })
	for i, side := range []string{"client", "server"} {
		endpoint := func(s Session) (address, port value) {
			client, server := s.Endpoints()
			return Endpoint([]netip.AddrPort{client, server}[i])
		}
		registerFact("inet_"+side+"_addr", func(s Session) value { address, _ := endpoint(s); return address })
		registerFact("inet_"+side+"_port", func(s Session) value { _, port := endpoint(s); return port })
	}
	register("pg_cancel_backend(int4)", signal(false))
	register("pg_terminate_backend(int4,int8)", signal(true))
	pgfunc.RegisterSessionScalar("yoda.sync()", syncMirror)
}

// Endpoint gives one end of a connection as an inet and an integer, or as NULLs.
func Endpoint(end netip.AddrPort) (address, port value) {
	address, err := pgtypes.Parse(pgtypes.Canonical, pgtypes.Of(pgtypes.InetOID), end.Addr().Unmap().WithZone("").String())
	if err != nil {
		return pgtypes.Null, pgtypes.Null
	}
	return address, pgtypes.IntValue(int64(end.Port()))
}

func syncMirror(call *pgfunc.Call, _ []value) (value, error) {
	s, capable := call.Session.(Syncer)
	if !capable {
		return pgtypes.Null, pgerr.Unsupported("yoda.sync() in this place")
	}
	return void, s.SyncMirror(call.Ctx)
}

// schemasOnPath lists the schemas of the search path that exist, each once.
func schemasOnPath(s pgfunc.Session) []string {
	var schemas []string
	for _, name := range s.SearchPath() {
		if s.Catalog().Schema(name) != nil && !slices.Contains(schemas, name) {
			schemas = append(schemas, name)
		}
	}
	return schemas
}

func currentSchema(s pgfunc.Session) value {
	if schemas := schemasOnPath(s); len(schemas) > 0 {
		return pgtypes.TextValue(schemas[0])
	}
	return pgtypes.Null
}

func currentSchemas(call *pgfunc.Call, args []value) (value, error) {
	schemas := schemasOnPath(call.Session)
	if args[0].Bool() && !slices.Contains(schemas, catalog.SystemSchema) {
		schemas = slices.Insert(schemas, 0, catalog.SystemSchema)
	}
	names := make([]value, len(schemas))
	for i, schema := range schemas {
		names[i] = pgtypes.TextValue(schema)
	}
	return pgtypes.ArrayValue(call.Result, names), nil
}

func currentSetting(call *pgfunc.Call, args []value) (value, error) {
	switch text, found := call.Session.Setting(args[0].Text()); {
	case found:
		return pgtypes.TextValue(text), nil
	case len(args) > 1 && args[1].Bool():
		return pgtypes.Null, nil
	}
	return pgtypes.Null, pgerr.New(codes.UndefinedObject, `unrecognized configuration parameter "%s"`, args[0].Text())
}

func setConfig(_ *pgfunc.Call, s Session, args []value) (_ value, err error) {
	switch name, local := args[0].Text(), args[2].Bool(); {
	case args[0].IsNull():
		err = pgerr.New(codes.NullValueNotAllowed, "SET requires parameter name")
	case args[1].IsNull():
		err = s.Parameters().Reset(name, local)
	default:
		err = s.Parameters().Set(name, args[1].Text(), local)
	}
	if err != nil {
		return pgtypes.Null, err
	}
	_, shown, err := s.Parameters().Show(args[0].Text())
	return pgtypes.TextValue(shown), err
}

func signal(terminate bool) function {
	return func(_ *pgfunc.Call, s Session, args []value) (value, error) {
		found, err := s.Signal(uint32(args[0].Int()), terminate)
		if !found {
			s.Notice(pgerr.Warning(codes.Warning, "PID %d is not a PostgreSQL backend process", args[0].Int()))
		}
		return pgtypes.BoolValue(found), err
	}
}
