package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// helpWidth is the number of columns that all help fits in.
const helpWidth = 80

// flagSection is a heading in the help, with the flags that stand under it in this order.
type flagSection struct {
	title string
	flags []string
}

// flagSections follow the section "Flags", which has all the flags that they do not.
var flagSections = []flagSection{
	{title: "Manifests", flags: with(sourceFlags, "name", "create-namespace")},
	{title: "Clusters", flags: []string{"context", "selector", "all", "kubeconfig", "hub", "config"}},
	{title: "Risky changes", flags: slices.Concat([]string{"allow-protected"}, consentFlags)},
	{title: "Connection", flags: with(connectionFlags, "concurrency")},
}

// printUsage prints the part of a command's help that follows its description.
func printUsage(cmd *cobra.Command) error {
	sections := []string{"Usage:\n  " + cmd.UseLine() + "\n"}
	if cmd.HasAvailableSubCommands() {
		sections[0] += "  " + cmd.CommandPath() + " COMMAND\n"
	}
	sections = append(sections, "Examples:\n"+cmd.Example+"\n")
	sections = append(sections, commandSections(cmd)...)
	sections = append(sections, listedFlagSections(cmd)...)
	if cmd.HasAvailableSubCommands() {
		sections = append(sections, fmt.Sprintf("`%s COMMAND --help` describes a command, with examples.\n", cmd.CommandPath()))
	}
	_, err := fmt.Fprint(cmd.OutOrStderr(), strings.Join(sections, "\n"))
	return err
}

// commandSections lists the commands below cmd, in a section for each of its groups.
func commandSections(cmd *cobra.Command) []string {
	var sections []string
	for _, group := range cmd.Groups() {
		section := group.Title + ":\n"
		for _, child := range cmd.Commands() {
			if child.GroupID == group.ID {
				section += fmt.Sprintf("  %-*s  %s\n", child.NamePadding(), child.Name(), child.Short)
			}
		}
		sections = append(sections, section)
	}
	return sections
}

// listedFlagSections leaves out the hidden flags, and the sections that have no others.
func listedFlagSections(cmd *cobra.Command) []string {
	own := flagSection{title: "Flags"}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		hasFlag := func(section flagSection) bool { return slices.Contains(section.flags, flag.Name) }
		if !slices.ContainsFunc(flagSections, hasFlag) {
			own.flags = append(own.flags, flag.Name)
		}
	})
	var sections []string
	for _, section := range slices.Concat([]flagSection{own}, flagSections) {
		set := &pflag.FlagSet{}
		for _, name := range section.flags {
			set.AddFlag(cmd.Flag(name))
		}
		if set.HasAvailableFlags() {
			sections = append(sections, section.title+":\n"+set.FlagUsagesWrapped(helpWidth))
		}
	}
	return sections
}

// addCommandGroup adds commands that the help lists under one title.
func addCommandGroup(parent *cobra.Command, title string, commands ...*cobra.Command) {
	parent.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		if !cmd.HasParent() {
			parent.AddCommand(cmd)
		}
	}
}
