// Command busway runs messaging engines, and is their client and operator's tool.
package main

import (
	"os"

	"busway/internal/cli"
)

func main() { os.Exit(cli.Main()) }
