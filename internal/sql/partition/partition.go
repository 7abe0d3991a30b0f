// Package partition finds the partition that a row belongs in.
package partition

import (
	"cmp"
	"slices"
	"sort"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
)

// Schemes compiles a catalog's partitioned tables as they are first needed.
type Schemes struct {
	catalog *catalog.Catalog
	byTable map[pgtypes.OID]*Scheme
}

// Of returns those of a catalog.
func Of(c *catalog.Catalog) *Schemes { return &Schemes{c, map[pgtypes.OID]*Scheme{}} }

// Scheme is the key of one table, and the bounds of its partitions.
type Scheme struct {
	table   *catalog.Relation
	catalog *catalog.Catalog
	// Types are those of the key's parts.
	Types []pgtypes.Type
	key   []eval.Program
	// listed is by encoded key. ranges are in order, and do not overlap.
	listed map[string]*catalog.Relation
	ranges []span
	hashed []*catalog.Relation
	// Default may be nil.
	Default *catalog.Relation
}

// span is the keys from one up to another, encoded so that they sort bytewise.
type span struct {
	from, to  string
	partition *catalog.Relation
}

// Scheme returns that of a partitioned table.
func (all *Schemes) Scheme(table *catalog.Relation) (*Scheme, error) {
	if s := all.byTable[table.OID]; s != nil {
		return s, nil
	}
	s := &Scheme{table: table, catalog: all.catalog, listed: map[string]*catalog.Relation{}}
	for _, key := range table.PartitionBy.Keys {
		bound, err := deparse.BindKey(all.catalog, table, key)
		if err != nil {
			return nil, err
		}
		program, err := eval.Compile(bound.Expr, bound.Columns)
		if err != nil {
			return nil, err
		}
		s.Types, s.key = append(s.Types, bound.Expr.Type()), append(s.key, program)
		if table.PartitionBy.Strategy == catalog.ByHash && hasherOf(bound.Expr.Type()) == nil {
			return nil, pgerr.Unsupported("hash partitioning by type %s", bound.Expr.Type())
		}
	}
	for _, child := range all.catalog.Children(table) {
		if err := s.Add(child); err != nil {
			return nil, err
		}
	}
	all.byTable[table.OID] = s
	return s, nil
}

// Each part of an encoded key starts with one of these.
const (
	belowAll = iota
	isValue
	aboveAll
	isNull
)

func (s *Scheme) appendValue(key []byte, part int, v pgtypes.Value) []byte {
	if v.IsNull() {
		return append(key, isNull)
	}
	return pgtypes.AppendKey(append(key, isValue), pgtypes.Canonical, s.Types[part], v)
}

func (s *Scheme) encodeBound(values ...string) (string, error) {
	var key []byte
	for i, text := range values {
		switch text {
		case catalog.MinValue:
			return string(append(key, belowAll)), nil
		case catalog.MaxValue:
			return string(append(key, aboveAll)), nil
		}
		constant, err := deparse.BindConstant(s.catalog, text, s.Types[i])
		if err != nil {
			return "", err
		}
		key = s.appendValue(key, i, constant.Value)
	}
	return string(key), nil
}

func overlap(added, other *catalog.Relation) error {
	return pgerr.New(codes.InvalidObjectDefinition, `partition "%s" would overlap partition "%s"`, added.Name, other.Name)
}

// Add takes another partition, unless its bound is empty or not free.
func (s *Scheme) Add(child *catalog.Relation) error {
	switch bound := child.Bound; {
	case bound.Default && s.Default != nil:
		return pgerr.New(codes.InvalidObjectDefinition, `partition "%s" conflicts with existing default partition "%s"`, child.Name, s.Default.Name)
	case bound.Default:
		s.Default = child
	case bound.Modulus > 0:
		return s.addHashed(child)
	case bound.From != nil:
		return s.addRange(child)
	}
	for _, text := range child.Bound.In {
		key, err := s.encodeBound(text)
		if err != nil {
			return err
		} else if other := s.listed[key]; other != nil && other != child {
			return overlap(child, other)
		}
		s.listed[key] = child
	}
	return nil
}

// firstEndingAfter is the position of the one range that could hold a key.
func (s *Scheme) firstEndingAfter(key string) int {
	return sort.Search(len(s.ranges), func(i int) bool { return s.ranges[i].to > key })
}

func (s *Scheme) addRange(child *catalog.Relation) error {
	from, fromErr := s.encodeBound(child.Bound.From...)
	to, toErr := s.encodeBound(child.Bound.To...)
	at := s.firstEndingAfter(from)
	switch {
	case fromErr != nil || toErr != nil:
		return cmp.Or(fromErr, toErr)
	case from >= to:
		return pgerr.New(codes.InvalidObjectDefinition, `empty range bound specified for partition "%s"`, child.Name)
	case at < len(s.ranges) && s.ranges[at].from < to:
		return overlap(child, s.ranges[at].partition)
	}
	s.ranges = slices.Insert(s.ranges, at, span{from, to, child})
	return nil
}

// Key computes a row's key.
func (s *Scheme) Key(frame *eval.Frame, row []pgtypes.Value) (key []pgtypes.Value, err error) {
	key = make([]pgtypes.Value, len(s.key))
	for i := 0; err == nil && i < len(key); i++ {
		key[i], err = s.key[i](frame, row)
	}
	return key, err
}

// Find returns the partition that takes a key, or nil.
func (s *Scheme) Find(key []pgtypes.Value) *catalog.Relation {
	if s.table.PartitionBy.Strategy == catalog.ByHash {
		return s.findHashed(key)
	}
	var encoded []byte
	for i, v := range key {
		encoded = s.appendValue(encoded, i, v)
	}
	if at := s.firstEndingAfter(string(encoded)); at < len(s.ranges) && s.ranges[at].from <= string(encoded) && !slices.ContainsFunc(key, pgtypes.Value.IsNull) {
		return s.ranges[at].partition
	}
	return cmp.Or(s.listed[string(encoded)], s.Default)
}

// Takes reports whether a row of a table is within its bound, and those of all the tables that it is part of.
func (all *Schemes) Takes(frame *eval.Frame, table *catalog.Relation, row []pgtypes.Value) (bool, error) {
	for part := table; part.Bound != nil; {
		whole := all.catalog.Relation(part.Parents[0])
		s, err := all.Scheme(whole)
		if err != nil {
			return false, err
		}
		asWhole := make([]pgtypes.Value, len(row))
		for i, at := range whole.PositionsIn(table) {
			asWhole[i] = row[at]
		}
		key, err := s.Key(frame, asWhole)
		if err != nil {
			return false, err
		}
		if found := s.Find(key); found == nil || found.OID != part.OID {
			return false, nil
		}
		part = whole
	}
	return true, nil
}
