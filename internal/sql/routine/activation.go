package routine

import (
	"context"
	"fmt"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

// activation is one call of a routine.
type activation struct {
	*instance
	m      *Machine
	ctx    context.Context
	caller *activation
	depth  int
	// declared and values are by slot. The two types differ for a variable of type record.
	declared []pgtypes.Type
	values   []datum
	// arrays are the variables that are held unpacked too: see value.
	arrays map[int]*unpackedArray
	// outputs are the slots of the output parameters.
	outputs []int
	firing  *Firing

	returns pgtypes.Type
	result  datum
	rows    spool.Spool

	// frame serves each shortcut in turn, since those call no routine.
	frame eval.Frame
	// statement is the running one, and step is what goes on outside any.
	statement *plpgsql.Statement
	step      string
	rowCount  int64
	// handling is the error whose handler is running.
	handling *pgerr.Error
}

func (m *Machine) activate(ctx context.Context, in *instance, returns pgtypes.Type) *activation {
	count := len(in.code.Variables)
	a := &activation{instance: in, m: m, ctx: ctx, caller: m.innermost, returns: returns, declared: make([]pgtypes.Type, count), values: make([]datum, count)}
	if a.caller != nil {
		a.depth = a.caller.depth + 1
	}
	return a
}

func (a *activation) declare(slot int, t pgtypes.Type) {
	a.declared[slot] = t
	a.set(slot, datum{t: t})
}

func (a *activation) set(slot int, d datum) {
	if a.values[slot] = d; a.arrays != nil {
		delete(a.arrays, slot)
	}
}

func (a *activation) passArguments(types []pgtypes.Type, args []pgtypes.Value) (err error) {
	slot, taken := 0, 0
	for _, p := range a.Definition.Parameters {
		if a.Takes(p) {
			taken++
		}
		switch {
		case p.IsInput():
			if a.declare(slot, types[taken-1].Declared()); p.Type == pgtypes.RecordOID {
				a.declared[slot] = pgtypes.Of(p.Type)
			}
			if a.values[slot], err = unpacked(types[taken-1].Declared(), args[taken-1]); err != nil {
				return err
			}
		case a.Definition.Language == catalog.SQL:
			continue
		case bind.ReturnsOutputs(a.Routine):
			a.declare(slot, a.returns.Def.Fields[len(a.outputs)].Type)
		default:
			a.declare(slot, a.returns)
		}
		if p.IsOutput() {
			a.outputs = append(a.outputs, slot)
		}
		slot++
	}
	return nil
}

// title names the routine as error reports do.
func (a *activation) title() string {
	switch {
	case a.Definition.Language == catalog.SQL:
		return `SQL function "` + a.Name + `"`
	case a.OID == 0:
		return "PL/pgSQL function " + a.Name
	}
	binder := a.m.host.Binder()
	return "PL/pgSQL function " + deparse.Names{Catalog: binder.Catalog, SearchPath: binder.SearchPath}.Routine(a.Routine)
}

// maxReportedDepth bounds the lines of a context.
const maxReportedDepth = 64

// context says where each of the running routines is, from this one outwards.
func (a *activation) context() string {
	var lines []string
	for ; a != nil && len(lines) < maxReportedDepth; a = a.caller {
		switch {
		case a.step != "":
			lines = append(lines, a.title()+" "+a.step)
		case a.statement != nil:
			lines = append(lines, fmt.Sprintf("%s line %d at %s", a.title(), a.statement.Line, a.statement.Name))
		default:
			lines = append(lines, a.title())
		}
		if a.caller != nil && a.caller.statement != nil {
			if run, is := a.caller.statement.Action.(*plpgsql.Run); is && run.Query != nil && a.caller.Definition.Language == catalog.PLpgSQL {
				lines = append(lines, `SQL statement "`+run.Query.Text+`"`)
			}
		}
	}
	return strings.Join(lines, "\n")
}

// located gives an error its context, unless an inner routine has. Its position is in no text that the client has sent.
func (a *activation) located(err error) *pgerr.Error {
	located := pgerr.From(err).Unplaced()
	if !strings.Contains(located.Where, "SQL function ") {
		located.Where = strings.TrimPrefix(located.Where+"\n"+a.context(), "\n")
	}
	return located
}

func (a *activation) canceled() error {
	if a.ctx.Err() == nil {
		return nil
	}
	return context.Cause(a.ctx)
}
