package routine

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// builtinTrigger is one of Postgres's own trigger functions.
type builtinTrigger struct {
	oid  pgtypes.OID
	fire func(ctx context.Context, m *Machine, firing *Firing) ([]pgtypes.Value, error)
}

var builtinTriggers = map[string]builtinTrigger{
	"suppress_redundant_updates_trigger": {1291, suppressRedundantUpdate},
	"tsvector_update_trigger":            {3752, updateByConfigName},
	"tsvector_update_trigger_column":     {3753, updateByConfigColumn},
}

// BuiltinTrigger returns the OID of the one with that name, or zero if it is not written here.
func BuiltinTrigger(name string) pgtypes.OID { return builtinTriggers[name].oid }

func suppressRedundantUpdate(_ context.Context, _ *Machine, firing *Firing) ([]pgtypes.Value, error) {
	if firing.Event != catalog.Update || firing.Trigger.Timing != catalog.Before || !firing.Trigger.ForEachRow {
		return nil, pgerr.New("39P01", "suppress_redundant_updates_trigger: must be called before update, for each row")
	}
	if slices.Equal(firing.Old, firing.New) {
		return nil, nil
	}
	return firing.New, nil
}
