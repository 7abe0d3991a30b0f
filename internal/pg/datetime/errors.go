package datetime

import (
	"errors"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// What can be wrong with a value's text. The parsers' entry points add the text and the type, by inputError.
var (
	errSyntax       = errors.New("bad syntax")
	errField        = errors.New("field out of range")
	errMonthOrDay   = errors.New("month or day out of range")
	errDisplacement = errors.New("zone offset out of range")
)

func inputError(err error, typeName, text string) error {
	switch {
	case errors.Is(err, errSyntax):
		return pgerr.New(codes.InvalidDatetimeFormat, `invalid input syntax for type %s: "%s"`, typeName, text)
	case errors.Is(err, errField) && typeName == "interval":
		return pgerr.New(codes.IntervalFieldOverflow, `interval field value out of range: "%s"`, text)
	case errors.Is(err, errField):
		return FieldOutOfRange(text)
	case errors.Is(err, errMonthOrDay):
		return FieldOutOfRange(text).WithHint(`Perhaps you need a different "datestyle" setting.`)
	case errors.Is(err, errDisplacement):
		return DisplacementOutOfRange(text)
	}
	return err
}

// FieldOutOfRange is the error for text that names a month, day or time that does not exist.
func FieldOutOfRange(text string) *pgerr.Error {
	return pgerr.New(codes.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, text)
}

// DisplacementOutOfRange is the error for text with an impossible zone offset.
func DisplacementOutOfRange(text string) error {
	return pgerr.New(codes.InvalidTimeZoneDisplacementValue, `time zone displacement out of range: "%s"`, text)
}

// OutOfRange is the error for a result that its type cannot hold.
func OutOfRange(typeName string) error {
	return pgerr.New(codes.DatetimeFieldOverflow, "%s out of range", typeName)
}

// TextOutOfRange is the error for text whose value its type cannot hold.
func TextOutOfRange(typeName, text string) error {
	return pgerr.New(codes.DatetimeFieldOverflow, `%s out of range: "%s"`, typeName, text)
}

func unknownZone(name string) error {
	return pgerr.New(codes.InvalidParameterValue, `time zone "%s" not recognized`, name)
}
