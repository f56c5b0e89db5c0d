package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/internal/tools/demo"
)

func (a *app) demoCommand() *cobra.Command {
	var stay bool
	command := &cobra.Command{
		Use: "demo", Short: "Show scaling, a crash and a restore, on bundled data and an embedded broker", Args: exactly(),
		RunE: func(command *cobra.Command, _ []string) error {
			binary, err := os.Executable()
			if err != nil {
				return fmt.Errorf("finding this binary, to start members with: %w", err)
			}
			return demo.Run(command.Context(), binary, os.Stdout, stay)
		},
	}
	command.Flags().BoolVar(&stay, "stay", false, "keep the job and its dashboard up afterwards, until interrupted")
	return command
}
