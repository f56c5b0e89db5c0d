package main

import (
	"context"
	"path/filepath"
	"time"

	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/s3bucket"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/runner"
)

const (
	partitions     = 6
	sessionTimeout = 3 * time.Second
	// keptEpochs is few, so that collection runs beside the faults.
	keptEpochs = 12
)

// site says where a job runs, to the harness and its children alike.
type site struct {
	Workload, Job    string
	Brokers          []string
	Store, Dir       string
	Endpoint, Bucket string
	Database         string
	// StateMemory is zero to keep all state in memory.
	StateMemory int64
	// Mistakes are those of the deploys job's version.
	Mistakes mistakes
}

func (s site) workload() workload { return workloads[s.Workload](s) }

func (s site) openBucket(ctx context.Context, disk dirbucket.FS) (segstore.Bucket, error) {
	if s.Store == fileStore {
		return dirbucket.NewOn(disk, filepath.Join(s.Dir, "state")), nil
	}
	return s3bucket.New(ctx, s3bucket.Config{Bucket: s.Bucket, Prefix: s.Job, Endpoint: s.Endpoint})
}

func storeIn(bucket segstore.Bucket) *segstore.Store {
	return segstore.New(bucket, segstore.Options{KeepEpochs: keptEpochs})
}

// newRunner adds the settings that every process shares to config.
func (s site) newRunner(store *segstore.Store, config runner.Config) (*runner.GroupRunner, error) {
	job, err := s.workload().job()
	if err != nil {
		return nil, err
	}
	config.Brokers, config.Store = s.Brokers, segstore.FacadeOf(store)
	config.KeepExternalState = true
	config.SessionTimeout, config.CommitInterval = sessionTimeout, 200*time.Millisecond
	config.BarrierInterval, config.BarrierTimeout = 2*time.Second, 20*time.Second
	return runner.NewGroupRunner(job, config)
}
