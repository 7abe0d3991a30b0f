package sessionfn

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/advisory"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for _, arguments := range []string{"(int8)", "(int4,int4)"} {
		for mode, shared := range map[string]bool{"": false, "_shared": true} {
			for scope, forSession := range map[string]bool{"lock": true, "xact_lock": false} {
				register("pg_advisory_"+scope+mode+arguments, lock(shared, forSession))
				register("pg_try_advisory_"+scope+mode+arguments, tryLock(shared, forSession))
			}
			register("pg_advisory_unlock"+mode+arguments, unlock(shared))
		}
	}
	registerFact("pg_advisory_unlock_all", func(s Session) value {
		s.AdvisoryLocks().UnlockAll()
		return void
	})
}

func lockOf(args []value, shared bool) advisory.Lock {
	key := advisory.Key{Number: args[0].Int()}
	if len(args) == 2 {
		key = advisory.Key{Number: args[0].Int()<<32 | int64(uint32(args[1].Int())), Pair: true}
	}
	return advisory.Lock{Key: key, Shared: shared}
}

func lock(shared, forSession bool) function {
	return func(call *pgfunc.Call, s Session, args []value) (value, error) {
		return void, s.AdvisoryLocks().Lock(call.Ctx, lockOf(args, shared), forSession, s.Parameters().Current().LockTimeout)
	}
}

func tryLock(shared, forSession bool) function {
	return func(_ *pgfunc.Call, s Session, args []value) (value, error) {
		return pgtypes.BoolValue(s.AdvisoryLocks().TryLock(lockOf(args, shared), forSession)), nil
	}
}

func unlock(shared bool) function {
	mode := "ExclusiveLock"
	if shared {
		mode = "ShareLock"
	}
	return func(_ *pgfunc.Call, s Session, args []value) (value, error) {
		held := s.AdvisoryLocks().Unlock(lockOf(args, shared))
		if !held {
			s.Notice(pgerr.Warning(codes.Warning, "you don't own a lock of type %s", mode))
		}
		return pgtypes.BoolValue(held), nil
	}
}
