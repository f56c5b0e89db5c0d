package redact

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReasonHasOnlyKnownWords(t *testing.T) {
	for text, want := range map[string]string{
		`column "n": cannot read "ada" as int64: not a number`:    `column "n": not a number`,
		`column "who.ada": cannot read 1e99 as int: out of range`: `column "who": out of range`,
		`n: 1 / x: division by zero`:                              `column "n": division by zero`,
		`3 is outside the range of ada`:                           "an error that may quote a row",
		`ada: column "ada" owes 12`:                               "an error that may quote a row",
	} {
		require.Equal(t, want, Reason(text, []string{"n", "who"}))
	}
}

func TestAPanicKeepsItsPlace(t *testing.T) {
	defer func() {
		text := fmt.Sprintf("panic: %v\n%s", recover(), debug.Stack())
		require.Regexp(t, `^panic: nil map at \S+redact_test.go:\d+$`, Reason(text, nil))
	}()
	var owed map[string]int
	owed["ada"]++ //nolint:staticcheck // the panic is wanted
}

func TestEveryMarkedPartIsReplaced(t *testing.T) {
	err := Marked(errors.Join(
		fmt.Errorf("node 1: %w", Mark(fmt.Errorf("ada: %w", io.EOF))),
		fmt.Errorf("node 2: %w\nmain.pay({0xc000, 0x3}, 0x2a)", Mark(errors.New("bob: connection refused")))))
	require.EqualError(t, err, "node 1: an error that may quote a row\nnode 2: connection refused\nmain.pay(…)")
	require.ErrorIs(t, err, io.EOF)
	require.NoError(t, Marked(Mark(nil)))
}
