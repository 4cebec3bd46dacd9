package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// The Makefile sets these with the linker's -X flag.
var version, commit string

type versionJSON struct {
	Version string `json:"version"`
	Commit  string `json:"commit"`
	Go      string `json:"go"`
}

type versionCommand struct{ *app }

func newVersionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version and commit",
		Long:  `Print fleetdeck's version, its commit, and the version of Go that built it.`,
		Example: `  # Print one line
  fleetdeck version

  # Print JSON
  fleetdeck version -o json`,
		Args: argumentCount(0, 0),
		RunE: versionCommand{app: a}.run,
	}
}

func (c versionCommand) run(*cobra.Command, []string) error {
	built := builtVersion()
	if c.flags.wantsJSON() {
		return printJSON(c.stdout, built)
	}
	c.stdout.line("fleetdeck " + built.Version + ", commit " + cmp.Or(built.Commit, "unknown") + ", " + built.Go)
	return nil
}

// builtVersion returns what the Makefile set, or after a plain `go build` what Go recorded.
func builtVersion() versionJSON {
	built := versionJSON{Version: version, Commit: commit, Go: runtime.Version()}
	info, recorded := debug.ReadBuildInfo()
	if !recorded {
		return built
	}
	built.Version = cmp.Or(built.Version, info.Main.Version)
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			built.Commit = cmp.Or(built.Commit, setting.Value)
		}
	}
	return built
}
