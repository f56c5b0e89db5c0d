// Package redact keeps the contents of rows out of the errors that are logged or served.
//
// It does not look for what to take out, which would miss a new message or a user's own. It keeps only what it knows to be no row's.
package redact

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Reason returns the column and the kind of fault that an error's text names. Columns are those that it may name.
func Reason(text string, columns []string) string {
	var parts []string
	for _, name := range columns {
		quoted := strconv.Quote(name)
		if strings.HasPrefix(text, name+": ") || strings.Contains(text, "column "+quoted) || strings.Contains(text, "column "+quoted[:len(quoted)-1]+".") {
			parts = append(parts, "column "+quoted)
			break
		}
	}
	found := kinds.FindAllString(text, mostKinds)
	if len(found) == 0 {
		found = []string{"an error that may quote a row"}
	}
	reason := strings.Join(append(parts, slices.Compact(found)...), ": ")
	if site := panicSite.FindStringSubmatch(text); site != nil {
		reason += " at " + site[1]
	}
	return reason
}

const mostKinds = 4

var (
	// panicSite finds, in a stack, the last call before a panic that is not the runtime's.
	panicSite = regexp.MustCompile(`\npanic\(.*\n.*\n(?:runtime\..*\n.*\n)*.*\n\t(\S+\.go:\d+)`)
	// arguments are the words that a stack shows for a call, of which one may be a row's number.
	arguments = regexp.MustCompile(`(?m)\(\{*0x.*\)$`)
)

type marked struct{ error }

func (m marked) Unwrap() error { return m.error }

// Mark is for an error that may quote a row, such as one from a user's code or a database. It reads as before. Nil stays nil.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return marked{err}
}

// Marked puts its Reason in place of each marked part of an error.
func Marked(err error) error {
	if !errors.As(err, &marked{}) {
		return err
	}
	return Reworded(err, arguments.ReplaceAllString(replaceMarked(err.Error(), err), "(…)"))
}

func replaceMarked(text string, err error) string {
	switch err := err.(type) { //nolint:errorlint // it walks the chain itself
	case marked:
		if quoting := err.Error(); quoting != "" {
			return strings.ReplaceAll(text, quoting, Reason(quoting, nil))
		}
	case interface{ Unwrap() error }:
		return replaceMarked(text, err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range err.Unwrap() {
			text = replaceMarked(text, cause)
		}
	}
	return text
}

type reworded struct {
	text  string
	cause error
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.cause }

// Reworded is an error in other words. Its cause is still found by errors.Is and errors.As.
func Reworded(cause error, text string) error { return reworded{text, cause} }
