package router

import (
	"errors"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// A policy's own condition, or a barrier view's, is computed on the rows that it hides, and may fail there. Postgres might
// never have looked at that row, so the mirror reports a refusal, whose detail quotes the failure and must not be shown.

// discreetRows is the result of a query that hides rows.
type discreetRows struct{ pgtypes.Rows }

// Discreetly keeps the values of hidden rows out of a query's errors.
func Discreetly(rows pgtypes.Rows, err error) (pgtypes.Rows, error) {
	if err != nil {
		return nil, withoutDetail(err)
	}
	return discreetRows{rows}, nil
}

func (r discreetRows) Next() ([]pgtypes.Value, error) {
	row, err := r.Rows.Next()
	return row, withoutDetail(err)
}

func withoutDetail(err error) error {
	if failure, is := errors.AsType[*pgerr.Error](err); is && failure.Code == codes.FeatureNotSupported && failure.Detail != "" {
		return pgerr.New(failure.Code, "%s", failure.Message)
	}
	return err
}
