package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// The Makefile sets these. A plain `go build` falls back to what Go recorded.
var version, commit string

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version and commit", Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			built := struct {
				Version string `json:"version"`
				Commit  string `json:"commit"`
				Go      string `json:"go"`
			}{version, commit, runtime.Version()}
			if info, ok := debug.ReadBuildInfo(); ok {
				built.Version = cmp.Or(built.Version, info.Main.Version)
				for _, setting := range info.Settings {
					if setting.Key == "vcs.revision" {
						built.Commit = cmp.Or(built.Commit, setting.Value)
					}
				}
			}
			if a.json() {
				return printJSON(a.out, built)
			}
			a.out.line("fleetdeck " + built.Version + ", commit " + cmp.Or(built.Commit, "unknown") + ", " + built.Go)
			return nil
		},
	}
}
