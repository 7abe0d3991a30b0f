package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Bits of WindowDef.FrameOptions. Each bit for a frame's end is its start's, shifted left by one.
const (
	frameWritten            = 0x00001
	frameRows               = 0x00004
	frameGroups             = 0x00008
	frameUnboundedPreceding = 0x00020
	frameUnboundedFollowing = 0x00080
	frameOffsetPreceding    = 0x00800
	frameOffsetFollowing    = 0x02000
	frameExcludeCurrentRow  = 0x08000
	frameExcludeGroup       = 0x10000
	frameExcludeTies        = 0x20000
)

var (
	windowArgumentClause   = clause{name: "the arguments of a window function", aggregates: true}
	windowDefinitionClause = clause{name: "window definitions", aggregates: true}
)

// positional lists the window functions that see rows one by one, so that an order among peers is free to choose.
var positional = []string{"row_number", "lag", "lead", "ntile"}

func (b *binder) defineWindows(l *level, nodes []*pg.Node) {
	for _, node := range nodes {
		def := node.GetWindowDef()
		if slices.ContainsFunc(l.windowDefs, func(other *pg.WindowDef) bool { return other.Name == def.Name }) {
			failAt(def.Location, codes.Windowing, `window "%s" is already defined`, def.Name)
		}
		l.windowDefs = append(l.windowDefs, l.inherit(def))
	}
}

func (l *level) windowNamed(name string, location int32) *pg.WindowDef {
	at := slices.IndexFunc(l.windowDefs, func(def *pg.WindowDef) bool { return def.Name == name })
	if at < 0 {
		failAt(location, codes.UndefinedObject, `window "%s" does not exist`, name)
	}
	return l.windowDefs[at]
}

// inherit completes a window that builds on a named one.
func (l *level) inherit(def *pg.WindowDef) *pg.WindowDef {
	if def.Refname == "" {
		return def
	}
	base := l.windowNamed(def.Refname, def.Location)
	switch {
	case def.PartitionClause != nil:
		failAt(def.Location, codes.Windowing, `cannot override PARTITION BY clause of window "%s"`, def.Refname)
	case def.OrderClause != nil && base.OrderClause != nil:
		failAt(def.Location, codes.Windowing, `cannot override ORDER BY clause of window "%s"`, def.Refname)
	case base.FrameOptions&frameWritten != 0:
		failAt(def.Location, codes.Windowing, `cannot copy window "%s" because it has a frame clause`, def.Refname)
	}
	return &pg.WindowDef{
		Name: def.Name, PartitionClause: base.PartitionClause, OrderClause: slices.Concat(base.OrderClause, def.OrderClause),
		FrameOptions: def.FrameOptions, StartOffset: def.StartOffset, EndOffset: def.EndOffset, Location: def.Location,
	}
}

func (b *binder) window(s *scope, node *pg.FuncCall, window *plan.Window, result pgtypes.Type) plan.Expr {
	notImplemented := func(message string) { failAt(node.Location, codes.FeatureNotSupported, "%s", message) }
	switch {
	case s.clause == &aggregateArgumentClause:
		failAt(node.Location, codes.Grouping, "aggregate function calls cannot contain window function calls")
	case !s.clause.windows:
		failAt(node.Location, codes.Windowing, "window functions are not allowed in %s", s.clause.name)
	case node.AggDistinct:
		notImplemented("DISTINCT is not implemented for window functions")
	case node.AggOrder != nil:
		notImplemented("aggregate ORDER BY is not implemented for window functions")
	case node.AggFilter != nil && window.Proc.Kind == pgsig.Window:
		notImplemented("FILTER is not implemented for non-aggregate window functions")
	}
	def := s.level.inherit(node.Over)
	if def.Name != "" {
		def = s.level.windowNamed(def.Name, def.Location)
	}
	inner := s.in(&windowDefinitionClause)
	window.Filter = b.optionalCondition(s.in(&clause{name: "FILTER", aggregates: true}), node.AggFilter)
	for _, partition := range def.PartitionClause {
		e := b.resolved(b.expr(inner, partition))
		b.requireOrder(e, "equality")
		window.PartitionBy = append(window.PartitionBy, e)
	}
	window.OrderBy = b.sortKeys(inner, def.OrderClause)
	window.Frame = b.frame(s, def, window.OrderBy)
	if slices.Contains(positional, window.Proc.Name) && def.FrameOptions&frameWritten == 0 && !s.level.grouped {
		window.OrderBy = b.withCommitOrder(window.OrderBy, true)
	}
	for _, other := range s.level.windows {
		if window.Column = other.Column; equalCalls(b, window, other) {
			return other.Column
		}
	}
	window.Column = b.newColumn(s, window.Proc.Name, result)
	b.inherit(window.Column, true, window.Args...)
	s.level.windows = append(s.level.windows, window)
	return window.Column
}

func (b *binder) frame(s *scope, def *pg.WindowDef, order []plan.SortKey) plan.Frame {
	options, frame := def.FrameOptions, plan.Frame{Mode: plan.FrameRange}
	switch {
	case options&frameRows != 0:
		frame.Mode = plan.FrameRows
	case options&frameGroups != 0:
		if frame.Mode = plan.FrameGroups; len(order) == 0 {
			failAt(def.Location, codes.Windowing, "GROUPS mode requires an ORDER BY clause")
		}
	}
	frame.Start = plan.FrameBound{Kind: boundKind(options), Offset: b.frameOffset(s, frame.Mode, def.StartOffset, order)}
	frame.End = plan.FrameBound{Kind: boundKind(options >> 1), Offset: b.frameOffset(s, frame.Mode, def.EndOffset, order)}
	switch {
	case options&frameExcludeCurrentRow != 0:
		frame.Exclude = "CURRENT ROW"
	case options&frameExcludeGroup != 0:
		frame.Exclude = "GROUP"
	case options&frameExcludeTies != 0:
		frame.Exclude = "TIES"
	}
	return frame
}

func boundKind(options int32) plan.BoundKind {
	switch {
	case options&frameUnboundedPreceding != 0:
		return plan.UnboundedPreceding
	case options&frameUnboundedFollowing != 0:
		return plan.UnboundedFollowing
	case options&frameOffsetPreceding != 0:
		return plan.Preceding
	case options&frameOffsetFollowing != 0:
		return plan.Following
	}
	return plan.CurrentRow
}

func (b *binder) frameOffset(s *scope, mode plan.FrameMode, node *pg.Node, order []plan.SortKey) plan.Expr {
	if node == nil || mode != plan.FrameRange {
		return b.rowCount(s, node, string(mode))
	}
	if len(order) != 1 {
		failAt(parse.Location(node), codes.Windowing, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
	}
	var offsetType pgtypes.Type
	switch key := order[0].Expr.Type(); {
	case key.IsInteger():
		offsetType = pgtypes.Int8
	case key.IsFloat():
		offsetType = pgtypes.Float8
	case key.OID == pgtypes.NumericOID:
		offsetType = pgtypes.Numeric
	case isTemporal(key) && !key.IsArray() || key.OID == pgtypes.IntervalOID:
		offsetType = pgtypes.Interval
	default:
		unsupported(parse.Location(node), "RANGE with offset PRECEDING/FOLLOWING for column type %s", key)
	}
	if t := b.expr(s, node).Type(); !canCoerce(t, offsetType, pgsig.Implicit) {
		unsupported(parse.Location(node), "RANGE with offset PRECEDING/FOLLOWING for column type %s and offset type %s", order[0].Expr.Type(), t)
	}
	return b.invariant(s, node, offsetType, string(mode))
}
