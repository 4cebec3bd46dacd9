package compat

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commandEntries describes a command and those below it. Each gets every flag that it accepts,
// inherited or not, since a user cannot tell where a flag is declared.
func commandEntries(cmd *cobra.Command) []entry {
	if !cmd.HasParent() {
		cmd.InitDefaultHelpCmd()
	}
	cmd.InitDefaultHelpFlag()
	command := entry{name: cmd.CommandPath(), properties: []string{"command"}}
	for _, alias := range cmd.Aliases {
		command.properties = append(command.properties, "alias "+alias)
	}
	entries := []entry{command}
	addFlag := func(flag *pflag.Flag) { entries = append(entries, flagEntry(cmd, flag)) }
	cmd.LocalFlags().VisitAll(addFlag)
	cmd.InheritedFlags().VisitAll(addFlag)
	for _, child := range cmd.Commands() {
		entries = append(entries, commandEntries(child)...)
	}
	return entries
}

func flagEntry(cmd *cobra.Command, flag *pflag.Flag) entry {
	properties := []string{flag.Value.Type(), fmt.Sprintf("default %q", flag.DefValue)}
	if flag.Shorthand != "" {
		properties = append(properties, "shorthand -"+flag.Shorthand)
	}
	return entry{name: cmd.CommandPath() + " --" + flag.Name, properties: properties}
}
