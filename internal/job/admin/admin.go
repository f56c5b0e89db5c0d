// Package admin acts on a whole job, from any process: it lists, restores, forks, rescales, resets and verifies.
// Package runner documents what each of these promises.
package admin

import "github.com/varve-stream/varve/internal/job"

// Admin adds those to a runner.
type Admin struct {
	*job.Runner
	// DryRun makes a restore say what it would do, and change nothing.
	DryRun bool
}
