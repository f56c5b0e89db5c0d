package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

func variableOf(flag *pflag.Flag) string {
	return "VARVE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// applyEnvironment sets the flags that the command line left alone. Commas part a list's values.
func applyEnvironment(flags *pflag.FlagSet) (failures error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		text := os.Getenv(variableOf(flag))
		if flag.Changed || text == "" || flag.Name == "help" {
			return
		}
		values := []string{text}
		if _, isList := flag.Value.(pflag.SliceValue); isList {
			values = strings.Split(text, ",")
		}
		for _, value := range values {
			if err := flags.Set(flag.Name, value); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", variableOf(flag), err))
			}
		}
	})
	return failures
}
