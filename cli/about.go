package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/internal/engine/pipeline"
)

const modulePath = "github.com/varve-stream/varve"

// release is set by make dist, whose builds have no module version.
var release string

func version() string {
	info, ok := debug.ReadBuildInfo()
	if release != "" || !ok {
		return cmp.Or(release, "(devel)")
	}
	for _, module := range append(info.Deps, &info.Main) {
		if module.Path == modulePath {
			return cmp.Or(cmp.Or(module.Replace, module).Version, "(devel)")
		}
	}
	return "(devel)"
}

func (a *app) versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "version", Short: "Print Varve's version", Args: exactly(),
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if a.asJSON {
				return a.printJSON(map[string]string{"version": version(), "go": runtime.Version(), "platform": platform})
			}
			_, err := fmt.Fprintln(a.out, "varve", version(), runtime.Version(), platform)
			return err
		},
	}
	a.bindJSON(command)
	return command
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of pipeline files, for an editor", Args: exactly(),
		RunE: func(*cobra.Command, []string) error {
			_, err := a.out.WriteString(pipeline.JSONSchema)
			return err
		},
	}
}
