package routine

import (
	"context"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/textsearch"
)

func updateByConfigName(ctx context.Context, _ *Machine, firing *Firing) ([]pgtypes.Value, error) {
	return updateVector(ctx, firing, configNamed)
}

func updateByConfigColumn(ctx context.Context, _ *Machine, firing *Firing) ([]pgtypes.Value, error) {
	return updateVector(ctx, firing, configInColumn)
}

// column finds the one that an argument names.
func (f *Firing) column(role, name, typeName string, fits func(pgtypes.Type) bool) (int, error) {
	at := f.Table.ColumnIndex(name)
	switch {
	case at < 0:
		return 0, pgerr.New(codes.UndefinedColumn, `%scolumn "%s" does not exist`, role, name)
	case !fits(f.Table.Columns[at].Type):
		return 0, pgerr.New(codes.DatatypeMismatch, `column "%s" is not of %s type`, name, typeName)
	}
	return at, nil
}

func configNamed(_ *Firing, name string) (textsearch.Config, error) {
	if schema, _, err := pgtypes.SplitName(name); schema == "" && err == nil {
		return textsearch.Config{}, pgerr.New(codes.InvalidParameterValue, `text search configuration name "%s" must be schema-qualified`, name)
	}
	return pgtypes.FindSearchConfig(name)
}

func configInColumn(firing *Firing, name string) (textsearch.Config, error) {
	at, err := firing.column("configuration ", name, "regconfig", func(t pgtypes.Type) bool { return t.OID == pgtypes.RegConfigOID })
	if err != nil {
		return textsearch.Config{}, err
	} else if firing.New[at].IsNull() {
		return textsearch.Config{}, pgerr.New(codes.NullValueNotAllowed, `configuration column "%s" must not be null`, name)
	}
	return textsearch.ConfigByOID(firing.New[at].Int())
}

// updateVector takes the names of the tsvector column, of the configuration, and of the text columns.
func updateVector(ctx context.Context, firing *Firing, findConfig func(*Firing, string) (textsearch.Config, error)) ([]pgtypes.Value, error) {
	args := firing.Trigger.Arguments
	if firing.New == nil || firing.Trigger.Timing != catalog.Before || len(args) < 3 {
		return nil, pgerr.New(codes.Internal, "tsvector_update_trigger: must be fired before INSERT or UPDATE for each row, with at least three arguments")
	}
	target, err := firing.column("tsvector ", args[0], "tsvector", func(t pgtypes.Type) bool { return t.OID == pgtypes.TSVectorOID })
	if err != nil {
		return nil, err
	}
	config, err := findConfig(firing, args[1])
	if err != nil {
		return nil, err
	}
	var texts []string
	needed := firing.Event == catalog.Insert
	for _, name := range args[2:] {
		at, err := firing.column("", name, "a character", func(t pgtypes.Type) bool {
			return t.OID == pgtypes.TextOID || t.OID == pgtypes.VarcharOID || t.IsCitext()
		})
		if err != nil {
			return nil, err
		}
		texts, needed = append(texts, firing.New[at].Text()), needed || slices.Contains(firing.Assigned, at)
	}
	row := slices.Clone(firing.New)
	if needed {
		row[target], err = pgtypes.VectorValue(config.Vector(ctx, 0, texts...))
	}
	return row, err
}
