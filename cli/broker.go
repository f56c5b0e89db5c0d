package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/internal/tools/devbroker"
)

func (a *app) brokerCommand() *cobra.Command {
	var config devbroker.Config
	command := &cobra.Command{
		Use: "broker", Short: "Run the embedded broker, for development", Args: exactly(),
		RunE: func(command *cobra.Command, _ []string) error {
			broker, err := devbroker.Start(config)
			if err != nil {
				return err
			}
			defer broker.Close()
			fmt.Fprintln(a.out, broker.Addr())
			if err := a.out.Flush(); err != nil {
				return err
			}
			a.logger.Info("the broker is ready; Ctrl-C stops it")
			<-command.Context().Done()
			return nil
		},
	}
	command.Flags().StringVar(&config.Listen, "listen", "127.0.0.1:9092", "a loopback `HOST:PORT`; port 0 picks a free one")
	command.Flags().StringVar(&config.DataDir, "data", "", "keep topics and offsets in this `DIR` across restarts")
	return command
}
