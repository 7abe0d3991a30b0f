package duck

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// raiseMark brackets a Postgres error inside DuckDB's message. It is random so that no stored text can pass for one.
var raiseMark = "yoda" + rand.Text()[:10]

// Raise returns a DuckDB expression that fails the query with exactly that error.
func Raise(err *pgerr.Error) string { return "error('" + packError(err) + "')" }

func packError(err error) string {
	packed, _ := json.Marshal(pgerr.From(err)) // strings and numbers always marshal
	return raiseMark + hex.EncodeToString(packed) + raiseMark
}

func unpackError(message string) (*pgerr.Error, bool) {
	parts := strings.SplitN(message, raiseMark, 3)
	if len(parts) < 3 {
		return nil, false
	}
	var raised pgerr.Error
	packed, err := hex.DecodeString(parts[1])
	return &raised, err == nil && json.Unmarshal(packed, &raised) == nil
}

// errorClasses gives each class of DuckDB error its SQLSTATE. Errors from preparing have only the prefix.
var errorClasses = []struct {
	kind   capi.ErrorType
	prefix string
	code   codes.Code
}{
	{capi.ErrorTypeOutOfRange, "Out of Range Error", codes.NumericValueOutOfRange},
	{capi.ErrorTypeDecimal, "Decimal Error", codes.NumericValueOutOfRange},
	{capi.ErrorTypeDivideByZero, "Divide by Zero Error", codes.DivisionByZero},
	{capi.ErrorTypeConversion, "Conversion Error", codes.DataException},
	{capi.ErrorTypeInvalidInput, "Invalid Input Error", codes.DataException},
	{capi.ErrorTypeOutOfMemory, "Out of Memory Error", codes.OutOfMemory},
	{capi.ErrorTypeErrorIO, "IO Error", codes.Io},
	{capi.ErrorTypeTransaction, "TransactionContext Error", codes.SerializationFailure},
	{capi.ErrorTypePermission, "Permission Error", codes.InsufficientPrivilege},
	{capi.ErrorTypeInterrupt, "INTERRUPT Error", codes.QueryCanceled},
	// The binder has accepted the statement by Postgres's rules, so these are limits of DuckDB.
	{capi.ErrorTypeNotImplemented, "Not implemented Error", codes.FeatureNotSupported},
	{capi.ErrorTypeBinder, "Binder Error", codes.FeatureNotSupported},
	{capi.ErrorTypeParser, "Parser Error", codes.FeatureNotSupported},
}

// translate is the one place that reads DuckDB's error messages.
func translate(ctx context.Context, err error) error {
	failure, fromDuckDB := errors.AsType[*driver.Failure](err)
	if errors.Is(err, driver.ErrLost) {
		return ErrLost
	} else if !fromDuckDB {
		return err
	}
	kind, message := failure.Kind, failure.Message
	if err := storageError(kind, message); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	message, _, _ = strings.Cut(message, "\n\nLINE ") // the rest quotes our SQL
	if raised, found := unpackError(message); found {
		return raised
	}
	for _, class := range errorClasses {
		if class.kind == kind || strings.HasPrefix(message, class.prefix) {
			return reword(class.code, message)
		}
	}
	return pgerr.New(codes.Internal, "%s", message)
}

var (
	// errFatal marks a failure after which DuckDB refuses everything until the database is opened again.
	errFatal = errors.New("DuckDB has stopped")
	// ErrReplay marks a failure to open a database that arose in its write-ahead log.
	ErrReplay = errors.New("the mirror's log cannot be replayed")
)

// damageSigns are how DuckDB's errors of storage say that a file is not as it was written.
var damageSigns = []string{
	"Corrupt", "checksum", "not a valid DuckDB database", "Could not read enough bytes", "Serialization Error",
}

func showsDamage(message string) bool {
	return slices.ContainsFunc(damageSigns, func(sign string) bool { return strings.Contains(message, sign) })
}

// storageError is nil unless the file is damaged or the database has been given up.
func storageError(kind capi.ErrorType, message string) error {
	class, _, _ := strings.Cut(message, " Error: ")
	fatal := kind == capi.ErrorTypeFatal || class == "FATAL"
	switch {
	case (fatal || class == "IO" || class == "Serialization" || class == "Data Corruption" || class == "TransactionContext") && showsDamage(message):
		return pgerr.New(codes.DataCorrupted, "%s", message)
	case fatal:
		return fmt.Errorf("%w: %w", errFatal, pgerr.New(codes.Io, "%s", message))
	}
	return nil
}

func isLocked(err error) bool {
	return err != nil && strings.Contains(err.Error(), "Could not set lock on file")
}

// openError tells damage, which is XX001, from what may pass, such as a lock or a full disk.
func openError(failure error) error {
	if errors.Is(failure, driver.ErrLost) {
		return ErrLost
	}
	message := failure.Error()
	replaying := strings.Contains(message, "WAL")
	passing := strings.Contains(message, "IO Error") || strings.Contains(message, "Out of Memory")
	err := pgerr.New(codes.Io, "%s", message)
	if showsDamage(message) || strings.Contains(message, "INTERNAL Error") || strings.Contains(message, "replaying WAL") && !passing {
		err.Code = codes.DataCorrupted
	}
	if replaying {
		return fmt.Errorf("%w: %w", ErrReplay, err)
	}
	return err
}

var overflowedTypes = []struct{ duck, postgres string }{{"INT16", "smallint"}, {"INT32", "integer"}, {"INT64", "bigint"}}

// reword gives the failures that Postgres shares its own code and wording.
func reword(code codes.Code, message string) *pgerr.Error {
	if code != codes.NumericValueOutOfRange && code != codes.DataException {
		return pgerr.New(code, "%s", message)
	}
	for _, name := range overflowedTypes {
		if strings.Contains(message, " of "+name.duck) || strings.Contains(message, "destination type "+name.duck) {
			return pgerr.New(codes.NumericValueOutOfRange, "%s out of range", name.postgres)
		}
	}
	switch {
	case strings.Contains(message, "More than one row returned by a subquery"):
		return pgerr.New(codes.CardinalityViolation, "more than one row returned by a subquery used as an expression")
	case strings.Contains(message, "ivision by zero"):
		return pgerr.New(codes.DivisionByZero, "division by zero")
	case strings.Contains(message, "DECIMAL") || strings.Contains(message, "HUGEINT") || strings.Contains(message, "INT128"):
		// Postgres's numeric has room for such a result.
		return pgerr.Unsupported("a numeric of this size on the mirror").WithDetail("%s", message)
	}
	return pgerr.New(code, "%s", message)
}
