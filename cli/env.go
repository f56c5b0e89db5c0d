package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func variableOf(flag *pflag.Flag) string {
	return "VARVE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// describeEnvironment adds each flag's variable to its help.
func describeEnvironment(command *cobra.Command) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage += " [$" + variableOf(flag) + "]" })
	for _, child := range command.Commands() {
		describeEnvironment(child)
	}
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
