// Command withkafka runs a command with VARVE_TEST_BROKERS set to a fresh Apache Kafka cluster.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/varve-stream/varve/internal/testrig/apachekafka"
)

func main() {
	var config apachekafka.Config
	flag.StringVar(&config.Version, "version", "", "the Kafka release")
	flag.IntVar(&config.Brokers, "brokers", 1, "1 or 3")
	flag.StringVar(&config.Dir, "dir", "", "keep the brokers' data and logs here")
	flag.Parse()
	if err := run(config, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "withkafka:", err)
		os.Exit(1)
	}
}

func run(config apachekafka.Config, args []string) error {
	if len(args) == 0 {
		return errors.New("usage: withkafka [FLAGS] COMMAND [ARGUMENTS]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cluster, err := apachekafka.Start(ctx, config)
	if err != nil {
		return err
	}
	defer cluster.Close()
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Env = append(os.Environ(), "VARVE_TEST_BROKERS="+strings.Join(cluster.Addrs(), ","))
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	return command.Run()
}
