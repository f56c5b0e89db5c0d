package cli

import (
	"context"
	"fmt"

	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/job/admin"
)

type checkedStore struct {
	// Versions wrote the partitions' last commits.
	Versions []string   `json:"versions,omitempty"`
	Nodes    []plan.Fit `json:"nodes"`
}

var outcomeTexts = map[plan.Outcome]string{
	plan.Keeps: "keeps its state", plan.StartsEmpty: "starts empty, at the job's current offsets", plan.Dropped: "its state is dropped", plan.Refused: "refused",
	plan.Refilled: "is filled from the tables before it",
}

func (a *app) checkAgainst(ctx context.Context, p *plan.Plan, flags storeFlags) error {
	if flags.state == "" || flags.state == "none" {
		return wrongCallf("--against takes the directory or s3://BUCKET/PREFIX that the job keeps its state in")
	}
	store, err := flags.openStore()
	if err != nil {
		return fmt.Errorf("--against: %w", err)
	}
	var checked checkedStore
	checked.Nodes, checked.Versions, err = admin.Admin{Runner: job.New(job.Config{Plan: p, Logger: a.logger}, store)}.Fit(ctx)
	if err != nil {
		return err
	}
	if a.asJSON {
		described := describeJob(p)
		described.Against = &checked
		err = a.printJSON(described)
	} else {
		a.printFits(p, checked)
	}
	var refused []string
	for _, fit := range checked.Nodes {
		if fit.Outcome == plan.Refused {
			refused = append(refused, fit.Node)
		}
	}
	if err != nil || len(refused) == 0 {
		return err
	}
	_ = a.out.Flush() // so that the reasons come first; a failed write is remembered
	return fmt.Errorf("a member of this version would be refused, because of %s", listText(refused))
}

func (a *app) printFits(p *plan.Plan, checked checkedStore) {
	fmt.Fprintf(a.out, "Job %s is valid. Its version is %s.\n", p.Name, p.Version())
	if len(checked.Versions) > 0 {
		fmt.Fprintf(a.out, "The store was last written by version %s.\n", versionsText(checked.Versions...))
	}
	fmt.Fprintln(a.out)
	if len(checked.Nodes) == 0 {
		fmt.Fprintln(a.out, "No node has state.")
	}
	for _, fit := range checked.Nodes {
		fmt.Fprintf(a.out, "%s: %s", fit.Node, outcomeTexts[fit.Outcome])
		if fit.RenamedFrom != "" {
			fmt.Fprintf(a.out, ", renamed from %s", fit.RenamedFrom)
		}
		fmt.Fprintln(a.out)
		for _, reason := range fit.Reasons {
			fmt.Fprintf(a.out, "  %s\n", reason)
		}
	}
}
