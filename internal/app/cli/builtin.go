package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

// This file adapts the two commands that cobra brings along.

// completionExamples says, for each shell, how to load its completions.
var completionExamples = map[string]string{
	"bash": `  # Add this to ~/.bashrc. It needs the package bash-completion
  source <(fleetdeck completion bash)`,
	"zsh": `  # Add this to ~/.zshrc, after the line that runs compinit
  source <(fleetdeck completion zsh)`,
	"fish": `  # Run this once
  fleetdeck completion fish > ~/.config/fish/completions/fleetdeck.fish`,
	"powershell": `  # Add this to your PowerShell profile
  fleetdeck completion powershell | Out-String | Invoke-Expression`,
}

// addCompletionCommand adds `completion` to a root that has other commands already.
func addCompletionCommand(root *cobra.Command) *cobra.Command {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // it has just been added
	completion.Short = "Print the script for tab completion in a shell"
	completion.Long = `Print the script that makes a shell complete fleetdeck's commands and flags, and
the names of clusters, bundles, runs, kinds and objects.`
	completion.Example = completionExamples["bash"]
	// Without a known shell cobra would print its help, which the shell would then run.
	completion.Args = cobra.ArbitraryArgs
	completion.RunE = func(*cobra.Command, []string) error {
		return errors.New("completion needs one of bash, zsh, fish and powershell")
	}
	for _, shell := range completion.Commands() {
		shell.Short = "Print the script for tab completion in " + shell.Name()
		shell.Long = shell.Short + "."
		shell.Example = completionExamples[shell.Name()]
	}
	addCommandGroup(completion, "Shells", completion.Commands()...)
	return completion
}

// addHelpCommand adds `help` to a root that has other commands already.
func addHelpCommand(root *cobra.Command) *cobra.Command {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // it has just been added
	help.Use = "help [COMMAND]"
	help.Short = "Describe a command"
	help.Long = "Describe a command, with its examples and flags. It does what --help does."
	help.Example = `  # Describe the command plan
  fleetdeck help plan`
	return help
}
