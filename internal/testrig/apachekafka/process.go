package apachekafka

import (
	"context"
	"fmt"

	"github.com/varve-stream/varve/internal/testrig/jvm"
)

const (
	logFile = "server.log"
	// Clusters never meet, so they can share an id.
	clusterID = "dmFydmUtdGVzdC1rYWZrYQ"
)

// java starts a main class for broker i.
func (c *Cluster) java(i int, class string, args ...string) (*jvm.Process, error) {
	return jvm.Start(jvm.Config{Jars: c.jars, Log: c.path(i, logFile), Fast: c.config.Fast}, class, args...)
}

func (c *Cluster) format(ctx context.Context, i int) error {
	tool, err := c.java(i, "kafka.tools.StorageTool", "format", "--ignore-formatted", "--cluster-id", clusterID, "--config", c.path(i, propertiesFile))
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, tool.Kill)()
	if err := tool.Wait(); err != nil {
		return fmt.Errorf("formatting broker %d's storage, which needs Java 17 or newer: %w", i, err)
	}
	return nil
}
