package workspace

import (
	"errors"
	"fmt"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/redact"
)

var (
	// ErrUsage matches a mistake in the options or the Deckfile, or a question answered no, before anything was touched.
	ErrUsage = errors.New("nothing was touched")
	// ErrDeclined is the ErrUsage of a question that was answered no.
	ErrDeclined = Usagef("nothing was done. Pass -y to agree")
	// ErrInstall matches a failure of the install itself, after which the cluster is running.
	ErrInstall = errors.New("the install failed")
)

type classified struct {
	error
	class error
}

func (e classified) Unwrap() []error { return []error{e.error, e.class} }

// Classify makes an error, which may be nil, match one of the above. Its text stays.
func Classify(err, class error) error {
	if err == nil {
		return nil
	}
	return classified{err, class}
}

// Hide takes the secrets out of an error, which may be nil, and out of the Deckfile's mistakes that errors.As finds in it.
func Hide(mask *redact.Redactor, err error) error {
	mistakes, _ := errors.AsType[deckfile.Errors](err)
	for i, mistake := range mistakes {
		mistakes[i].Message = mask.Text(mistake.Message)
	}
	return mask.Error(err)
}

// Usage makes an error, which may be nil, match ErrUsage.
func Usage(err error) error { return Classify(err, ErrUsage) }

// Usagef returns a new error that matches ErrUsage.
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }
