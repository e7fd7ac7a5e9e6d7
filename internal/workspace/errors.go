package workspace

import (
	"errors"
	"fmt"
)

// ErrUsage matches a mistake in the options or the Deckfile, or a question answered no, before anything was touched.
var ErrUsage = errors.New("nothing was touched")

type usageError struct{ error }

func (e usageError) Unwrap() []error { return []error{e.error, ErrUsage} }

// Usage makes an error, which may be nil, match ErrUsage. Its text stays.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// Usagef returns a new error that matches ErrUsage.
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }
