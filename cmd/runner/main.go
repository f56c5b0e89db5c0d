// Command runner checks, runs and operates Varve pipeline files.
package main

import (
	"github.com/varve-stream/varve/cli"
	_ "github.com/varve-stream/varve/sql"
)

func main() { cli.Main() }
