package commit

import "errors"

type otherVersionError struct{ error }

func (e otherVersionError) Unwrap() error { return e.error }

// IsOtherVersion reports that state was refused which the version that wrote it can still load.
func IsOtherVersion(err error) bool { return errors.As(err, &otherVersionError{}) }
