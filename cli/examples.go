package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// examples has those of each command, by its path under the root. A line is a comment, or what follows the program's name.
var examples = map[string][]string{
	"": {
		"try job.yaml --input orders=orders.csv",
		"run job.yaml --brokers kafka:9092 --state ./state",
	},
	"demo":   {"demo --stay"},
	"init":   {"init orders.csv --output job.yaml", "init --topic orders --brokers kafka:9092"},
	"schema": {"schema > pipeline.schema.json"},
	"check": {
		"check job.yaml",
		"# What would a deploy do to the job's state?",
		"check job.yaml --against ./state",
	},
	"try":    {"try job.yaml --input orders=orders.csv --input customers=customers.csv"},
	"bench":  {"bench job.yaml --input orders=orders.csv"},
	"broker": {"broker --data ./topics"},
	"load":   {"load job.yaml orders orders.csv"},
	"run": {
		"# Process what a local broker holds, and exit",
		"run job.yaml --state ./state --stop-at-end",
		"# Begin a new job at the end of its input, and serve the dashboard",
		"run job.yaml --brokers kafka:9092 --state s3://bucket/job --http 8080 --start-at latest",
	},
	"status":       {"status job.yaml --state ./state"},
	"tail":         {"tail job.yaml out --follow", "tail job.yaml dead-letters --last 3"},
	"state":        {"state dump job.yaml totals --state ./state"},
	"state get":    {"state get job.yaml totals JFK --state ./state --epoch 41"},
	"state dump":   {"state dump job.yaml totals --state ./state"},
	"state diff":   {"state diff job.yaml totals --state ./state --from 41"},
	"state export": {"state export job.yaml ./tables --state ./state --format csv"},
	"state import": {"state import job.yaml ./tables --state ./new-state"},
	"sql":          {"sql job.yaml 'SELECT * FROM totals ORDER BY miles DESC LIMIT 10' --state ./state"},
	"cut":          {"cut job.yaml --state ./state"},
	"epochs":       {"epochs job.yaml --state ./state"},
	"pin":          {"pin job.yaml before-deploy --state ./state"},
	"unpin":        {"unpin job.yaml before-deploy --state ./state"},
	"leases":       {"leases job.yaml --state ./state"},
	"verify":       {"verify job.yaml --state ./state"},
	"restore": {
		"restore job.yaml --state ./state --epoch before-deploy --dry-run",
		"restore job.yaml --state ./state --at 2026-01-31T09:00:00Z",
	},
	"retry": {"retry job.yaml --state ./state"},
	"fork":  {"fork job.yaml --from-state ./state --epoch latest --name trial --state ./trial"},
	"cut-over": {
		"# After a backfill that ran with the name redo and the store ./redo",
		"cut-over job.yaml --state ./state --from redo --from-state ./redo",
	},
	"rescale": {
		"rescale job.yaml --state ./state --partitions 24",
		"# After an input under partitioned_by has grown",
		"rescale job.yaml --state ./state --partitioner murmur2",
	},
	"reset":                 {"reset job.yaml --state ./state"},
	"version":               {"version --json"},
	"help":                  {"help state get"},
	"completion":            {"completion bash > completion.bash"},
	"completion bash":       {"completion bash > completion.bash"},
	"completion zsh":        {"completion zsh > completion.zsh"},
	"completion fish":       {"completion fish > completion.fish"},
	"completion powershell": {"completion powershell > completion.ps1"},
}

func (a *app) examplesOf(command *cobra.Command) (lines []string) {
	program := command.Root().Name()
	for _, line := range examples[strings.TrimSpace(strings.TrimPrefix(command.CommandPath(), program))] {
		if a.ownJob != nil {
			line = strings.Replace(line, " job.yaml", "", 1)
		}
		if !strings.HasPrefix(line, "#") {
			line = program + " " + line
		}
		lines = append(lines, line)
	}
	return lines
}
