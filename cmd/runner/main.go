// Command runner checks, runs and operates Varve pipeline files.
package main

import "github.com/varve-stream/varve/cli"

func main() { cli.Main() }
