package poll

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// Without an index each page costs a scan, so pages grow as a read goes on, up to this many rows.
const maxUnindexedPage = 32 << 10

// reader reads one table.
type reader struct {
	*layout
	db       database
	pageSize int
}

// row is what a page has of one row.
type row struct {
	// values are those of the mirrored columns.
	values                    []pgtypes.Value
	created, updated, deleted literal
}

// rowsOrError yields rows until it yields an error.
type rowsOrError = iter.Seq2[row, error]

// liveSpellings are the values of a soft delete column, beside NULL, that leave a row in place.
var liveSpellings = []string{"", "0", "f", "false"}

func (r row) isDeleted() bool {
	return r.deleted != null && !slices.Contains(liveSpellings, r.deleted.text())
}

func (r reader) isDeletedSQL() string {
	return fmt.Sprintf("%s IS NOT NULL AND CAST(%[1]s AS text) NOT IN ('%s')", r.db.name(r.deleted), strings.Join(liveSpellings, "', '"))
}

func (r reader) literalOf(column *catalog.Column) string {
	if column == nil {
		return "'NULL'"
	}
	return r.db.quote(r.db.name(column))
}

// pages reads the rows that pass a filter and more conditions, in an order that ends with the key.
func (r reader) pages(ctx context.Context, order []*catalog.Column, f filter, conditions ...string) rowsOrError {
	columns := r.mirrored.Relation.Columns
	list := slices.Concat(spell(columns, r.db.name), spell(slices.Concat([]*catalog.Column{r.created, r.updated, r.deleted}, order), r.literalOf))
	types := slices.Repeat([]pgtypes.Type{pgtypes.Text}, len(list))
	for i, column := range columns {
		types[i] = column.Type
	}
	from, tuple := "SELECT "+strings.Join(list, ", ")+" FROM "+r.sql, strings.Join(spell(order, r.db.sortKey), ", ")
	return func(yield func(row, error) bool) {
		for start, size := f.start, r.pageSize; ; {
			page, err := r.db.fetch(ctx, fmt.Sprintf("%s%s ORDER BY %s LIMIT %d", from, where(append([]string{start, f.exact}, conditions...)...), tuple, size), types)
			if err != nil {
				yield(row{}, err)
				return
			}
			var last []literal
			for _, values := range page {
				last = literals(values[len(columns):])
				next := row{values: values[:len(columns)], created: last[0], updated: last[1], deleted: last[2]}
				if last = last[3:]; slices.Contains(last, null) {
					yield(row{}, errBadKey)
					return
				}
				if !yield(next, nil) {
					return
				}
			}
			if len(page) < size {
				return
			}
			start = fmt.Sprintf("(%s) > (%s)", tuple, joinLiterals(last))
			if !r.isIndexed(order[0]) {
				size = max(size, min(size+size/4+1, maxUnindexedPage))
			}
		}
	}
}

func literals(values []pgtypes.Value) []literal {
	all := make([]literal, len(values))
	for i, v := range values {
		if all[i] = null; !v.IsNull() {
			all[i] = literal(v.Text())
		}
	}
	return all
}

func joinLiterals(all []literal) string {
	texts := make([]string, len(all))
	for i, l := range all {
		texts[i] = string(l)
	}
	return strings.Join(texts, ", ")
}

// ask returns the row of a query without FROM, whose columns are text.
func (r reader) ask(ctx context.Context, expressions ...string) ([]literal, error) {
	rows, err := r.db.fetch(ctx, "SELECT "+strings.Join(expressions, ", "), slices.Repeat([]pgtypes.Type{pgtypes.Text}, len(expressions)))
	if err != nil {
		return nil, err
	}
	return literals(rows[0]), nil
}

// extreme is an expression for the literal of a column's first value in some direction.
func (r reader) extreme(column *catalog.Column, direction, condition string) string {
	name := r.db.name(column)
	return fmt.Sprintf("(SELECT %s FROM %s%s ORDER BY %s %s LIMIT 1)", r.db.quote(name), r.sql, where(name+" IS NOT NULL", condition), name, direction)
}

// span finds the extremes of a cursor among the rows that meet a condition. They are null if it has no values there.
func (r reader) span(ctx context.Context, cursor *catalog.Column, condition string) (span, error) {
	found, err := r.ask(ctx, r.extreme(cursor, "ASC", condition), r.extreme(cursor, "DESC", condition))
	if err != nil {
		return span{}, err
	}
	return span{low: found[0], high: found[1]}, nil
}

// all reads the whole table.
func (r reader) all(ctx context.Context) rowsOrError { return r.pages(ctx, r.key, filter{}) }

// allDeleted reads the rows that are soft-deleted.
func (r reader) allDeleted(ctx context.Context) rowsOrError {
	return r.pages(ctx, r.key, filter{}, r.isDeletedSQL())
}

// undated reads the rows whose updated_at is NULL.
func (r reader) undated(ctx context.Context) rowsOrError {
	return r.pages(ctx, r.key, filter{}, r.db.name(r.updated)+" IS NULL")
}

// since reads the rows that meet both conditions and whose cursor is after an instant. It stops at the greatest value that
// there was at its start, so that it ends however fast rows arrive.
func (r reader) since(ctx context.Context, cursor *catalog.Column, after temporal.Instant, condition, unseen string) rowsOrError {
	values, err := r.span(ctx, cursor, condition)
	if err != nil || values.high == null {
		return func(yield func(row, error) bool) {
			if err != nil {
				yield(row{}, err)
			}
		}
	}
	var f filter
	if after > earliest {
		f = r.db.after(cursor, r.unit, values, r.zones.bound(cursor, after))
	}
	return r.pages(ctx, r.orderBy(cursor), f, condition, unseen, fmt.Sprintf("%s <= %s", r.db.name(cursor), values.high))
}

var errBadKey = unfitError{errors.New("its primary_key is NULL in some row, or the same in several")}

// checkKey makes sure of a key that the source's constraints do not vouch for.
func (r reader) checkKey(ctx context.Context) error {
	if r.keyIsProved {
		return nil
	}
	key := spell(r.key, r.db.name)
	found, err := r.ask(ctx, fmt.Sprintf("(SELECT 'bad' FROM %s GROUP BY %s HAVING count(*) > 1 OR %s IS NULL LIMIT 1)",
		r.sql, strings.Join(key, ", "), strings.Join(key, " IS NULL OR ")))
	if err == nil && found[0] != null {
		return errBadKey
	}
	return err
}

// census sums up the rows that are soft-deleted. No cursor finds a row whose mark was cleared or set to an old time
// while updated_at stood still, but the next census does.
type census struct {
	// Latest is the greatest value of the column.
	Latest literal
	Digest literal
}

// takeCensus also reports whether the rows that an earlier one counted are as they were, with no others among them.
func (r reader) takeCensus(ctx context.Context, earlier census) (now census, agrees bool, err error) {
	deleted, counted := r.isDeletedSQL(), ""
	if earlier.Latest != "" {
		counted = fmt.Sprintf("%s <= %s", r.db.name(r.deleted), earlier.Latest)
	}
	digest := func(conditions ...string) string {
		return fmt.Sprintf("(SELECT count(*) || ' ' || coalesce(sum(%s), 0) FROM %s%s)",
			r.db.hash(strings.Join(spell(r.key, r.literalOf), " || ")), r.sql, where(conditions...))
	}
	found, err := r.ask(ctx, r.extreme(r.deleted, "DESC", deleted), digest(deleted), digest(deleted, counted))
	if err != nil {
		return census{}, false, err
	}
	if now.Digest = found[1]; r.db.isCursor(r.deleted) {
		now.Latest = found[0]
	}
	return now, found[2] == earlier.Digest, nil
}
