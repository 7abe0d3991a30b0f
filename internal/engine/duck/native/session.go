package native

import (
	"errors"
	"fmt"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
)

type session struct{ handle capi.Connection }

func (s *session) Interrupt() { capi.Interrupt(s.handle) }

func (s *session) Close() { capi.Disconnect(&s.handle) }

func failureOf(result *capi.Result) error {
	return &driver.Failure{Kind: capi.ResultErrorType(result), Message: capi.ResultError(result)}
}

func (s *session) Exec(sql string) (int64, error) {
	var result capi.Result
	defer capi.DestroyResult(&result)
	if capi.Query(s.handle, sql, &result) == capi.StateError {
		return 0, failureOf(&result)
	}
	return int64(capi.RowsChanged(&result)), nil
}

type result struct {
	statement capi.PreparedStatement
	handle    capi.Result
	columns   int
	chunk     capi.DataChunk
}

// runParameter runs the query that is its parameter. Only a prepared statement can stream, and DuckDB would plan the
// query itself twice: when it is prepared, and again when it runs.
const runParameter = "SELECT * FROM query(?)"

func (s *session) Query(q driver.Query) (_ driver.Result, err error) {
	r := &result{columns: q.Columns}
	switch {
	case q.Whole && capi.Query(s.handle, q.SQL, &r.handle) == capi.StateError:
		err = failureOf(&r.handle)
	case !q.Whole && capi.Prepare(s.handle, runParameter, &r.statement) == capi.StateError:
		err = &driver.Failure{Kind: capi.ErrorTypeInvalid, Message: capi.PrepareError(r.statement)}
	case !q.Whole && capi.BindVarchar(r.statement, 1, q.SQL) == capi.StateError:
		err = errors.New("DuckDB did not take the query's text")
	case !q.Whole && capi.ExecutePreparedStreaming(r.statement, &r.handle) == capi.StateError:
		err = failureOf(&r.handle)
	case int(capi.ColumnCount(&r.handle)) < q.Columns:
		err = fmt.Errorf("DuckDB returned fewer than %d columns", q.Columns)
	default:
		return r, nil
	}
	r.Close()
	return nil, err
}

func (r *result) Next() (driver.Chunk, error) {
	for {
		capi.DestroyDataChunk(&r.chunk)
		switch r.chunk = capi.FetchChunk(r.handle); {
		case r.chunk.Ptr == nil && capi.ResultError(&r.handle) != "":
			return driver.Chunk{}, failureOf(&r.handle)
		case r.chunk.Ptr == nil:
			return driver.Chunk{}, nil
		case capi.DataChunkGetSize(r.chunk) > 0:
			return view(r.chunk, r.columns), nil
		}
	}
}

func (r *result) Close() {
	capi.DestroyDataChunk(&r.chunk)
	capi.DestroyResult(&r.handle)
	capi.DestroyPrepare(&r.statement)
}

type loader struct {
	handle capi.Appender
	chunk  capi.DataChunk
	shapes []driver.Shape
}

func (s *session) Load(table string) (driver.Loader, error) {
	l := &loader{}
	if capi.AppenderCreate(s.handle, "", table, &l.handle) == capi.StateError {
		defer capi.AppenderDestroy(&l.handle)
		return nil, l.failure()
	}
	logical := make([]capi.LogicalType, capi.AppenderColumnCount(l.handle))
	for i := range logical {
		logical[i] = capi.AppenderColumnType(l.handle, capi.IdxT(i))
		defer capi.DestroyLogicalType(&logical[i])
		l.shapes = append(l.shapes, shapeOf(logical[i]))
	}
	l.chunk = capi.CreateDataChunk(logical)
	return l, nil
}

func (l *loader) Shapes() []driver.Shape { return l.shapes }

func (l *loader) Add(rows driver.Chunk) error {
	defer capi.DataChunkReset(l.chunk)
	for i, shape := range l.shapes {
		if len(rows.Columns) != len(l.shapes) || rows.Columns[i].Shape != shape {
			return errors.New("the rows do not have the table's columns")
		}
		if !store(capi.DataChunkGetVector(l.chunk, capi.IdxT(i)), 0, rows.Rows, &rows.Columns[i]) {
			return &driver.Failure{Kind: capi.ErrorTypeOutOfMemory, Message: "the mirror's share of memory_limit has no room for a value"}
		}
	}
	capi.DataChunkSetSize(l.chunk, capi.IdxT(rows.Rows))
	if capi.AppendDataChunk(l.handle, l.chunk) == capi.StateError {
		return l.failure()
	}
	return nil
}

func (l *loader) Flush() error {
	if capi.AppenderFlush(l.handle) == capi.StateError {
		return l.failure()
	}
	return nil
}

func (l *loader) Close() {
	capi.AppenderClear(l.handle)
	capi.AppenderDestroy(&l.handle)
	capi.DestroyDataChunk(&l.chunk)
}

func (l *loader) failure() error {
	data := capi.AppenderErrorData(l.handle)
	defer capi.DestroyErrorData(&data)
	return &driver.Failure{Kind: capi.ErrorDataErrorType(data), Message: capi.ErrorDataMessage(data)}
}
