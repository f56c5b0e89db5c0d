package cli

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	helpWidth = 100
	// mainFlags is the title of the flags that are in no other group, or that the command's examples use.
	mainFlags = "Flags"
)

// flagGroups are in the order of the help. Within each, flags are in the order in which they were bound.
var flagGroups = []struct{ title, patterns string }{
	{mainFlags, ""},
	{"Input", "start-at drain skip-lost-input"},
	{"Commits and epochs", "commit-interval barrier-* keep-epochs keep-age follow-barriers"},
	{"State", "s3-endpoint segment-cache-mib state-memory state-cache allow-state-loss"},
	{"Members", "session-timeout instance-id standbys"},
	{"Forks", "name same-outputs"},
	{"HTTP", "http-* pprof"},
	{"TLS to the brokers", "tls*"},
	{"Logging in to the brokers", "sasl*"},
	{"Schema registry", "schema-registry*"},
	{"Logs and help", "log-* help"},
}

// addGroup lists commands under a title in the root's help.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}

// printUsage replaces cobra's usage text, which has all flags in one block.
func (a *app) printUsage(command *cobra.Command) error {
	out, examples := command.OutOrStderr(), a.examplesOf(command)
	usage := command.UseLine()
	if command.HasSubCommands() {
		usage = command.CommandPath() + " [command]"
	}
	fmt.Fprintf(out, "Usage:\n  %s\n\nExamples:\n", usage)
	for _, line := range examples {
		fmt.Fprintf(out, "  %s\n", line)
	}
	for _, group := range command.Groups() {
		printCommands(out, command, *group)
	}
	printCommands(out, command, cobra.Group{Title: "Commands"})
	printFlags(out, command.Flags(), strings.Fields(strings.Join(examples, " ")))
	fmt.Fprintln(out, "\nEach flag has an environment variable, such as VARVE_LOG_LEVEL for --log-level.")
	if command.HasSubCommands() {
		fmt.Fprintf(out, "See `%s COMMAND --help` for a command's flags and examples.\n", command.CommandPath())
	}
	return nil
}

func printCommands(out io.Writer, parent *cobra.Command, group cobra.Group) {
	var lines strings.Builder
	for _, command := range parent.Commands() {
		if command.GroupID == group.ID {
			fmt.Fprintf(&lines, "  %-*s %s\n", command.NamePadding(), command.Name(), command.Short)
		}
	}
	printSection(out, group.Title, lines.String())
}

func printFlags(out io.Writer, flags *pflag.FlagSet, exampleWords []string) {
	sections := map[string]*pflag.FlagSet{}
	flags.SortFlags = false
	flags.VisitAll(func(flag *pflag.Flag) {
		title := groupOf(flag.Name)
		if slices.Contains(exampleWords, "--"+flag.Name) {
			title = mainFlags
		}
		if sections[title] == nil {
			sections[title] = &pflag.FlagSet{}
		}
		sections[title].AddFlag(flag)
	})
	for _, group := range flagGroups {
		if section := sections[group.title]; section != nil {
			printSection(out, group.title, section.FlagUsagesWrapped(helpWidth))
		}
	}
}

func groupOf(flag string) (title string) {
	for _, group := range flagGroups {
		for pattern := range strings.FieldsSeq(group.patterns) {
			if matches, _ := path.Match(pattern, flag); matches {
				return group.title
			}
		}
	}
	return mainFlags
}

func printSection(out io.Writer, title, lines string) {
	if lines != "" {
		fmt.Fprintf(out, "\n%s:\n%s", title, lines)
	}
}
