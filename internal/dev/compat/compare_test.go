package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spf13/cobra"

	. "fleetdeck/internal/dev/testbed"
)

// edit is a change to a sample's source, with the messages that it must cause.
type edit struct{ name, from, to, want string }

func (e edit) applyTo(t *testing.T, source string) *sourcePackage {
	t.Helper()
	Check(t, Contains(source, e.from))
	return sample(t, strings.Replace(source, e.from, e.to, 1))
}

// sample type-checks declarations that import nothing.
func sample(t *testing.T, source string) *sourcePackage {
	t.Helper()
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "sample.go", "package sample\n"+source, 0)
	Check(t, err)
	checked, err := checkSource(modulePath+"/sample", positions, []*ast.File{file}, nil)
	Check(t, err)
	return checked
}

// compareStored compares as the tests of releases do: with entries that went through their stored form.
func compareStored(released, current []entry) string {
	return strings.Join(brokenEntries(parseEntries(formatEntries(released)), current), "\n")
}

func TestChangesToGoNamesAreNoticed(t *testing.T) {
	const source = `
		const Limit, Share = 3, 0.5
		type Ref struct{ Name string; hidden int }
		func (r Ref) String() string { return "" }
		type Run struct{ control }
		type control struct{}
		func (*control) Pause() {}
		func Open(path string) {}`
	stub, err := writeStub(sample(t, source).types)
	Check(t, err)
	stubs := fstest.MapFS{"sample.txt": {Data: []byte(stub)}}
	for _, test := range []edit{
		{"an addition", "Name string;", "Name, Kind string;", ""},
		{"a removed function", "Open", "open", "fleetdeck/sample: Open: removed"},
		{"a removed method", "String()", "text()", "fleetdeck/sample: Ref.String: removed"},
		{"a removed promoted method", "Pause", "pause", "fleetdeck/sample: (*Run).Pause: removed"},
		{"a retyped field", "Name string", "Name int", "fleetdeck/sample: Ref.Name: changed from string to int"},
		{"another value", "3", "4", "fleetdeck/sample: Limit: value changed from 3 to 4"},
		{"the loss of ==", "hidden int", "hidden []int", "fleetdeck/sample: Ref: old is comparable, new is not"},
	} {
		t.Run(test.name, func(t *testing.T) {
			report, err := apiChanges(stubs, []*types.Package{test.applyTo(t, source).types}, nil)
			Check(t, err)
			var messages []string
			for _, change := range report.Changes {
				if !change.Compatible {
					messages = append(messages, change.Message)
				}
			}
			Check(t, Equal(strings.Join(messages, "\n"), test.want))
		})
	}
	report, err := apiChanges(stubs, nil, nil)
	Check(t, err)
	Check(t, Contains(report, "Incompatible", "fleetdeck/sample: removed"))
}

func TestChangesToCommandsAreNoticed(t *testing.T) {
	describePlan := func(change func(*cobra.Command)) []entry {
		cmd := &cobra.Command{Use: "plan", Aliases: []string{"diff"}}
		cmd.Flags().StringP("out", "o", "", "")
		cmd.Flags().Bool("wait", false, "")
		change(cmd)
		return commandEntries(cmd)
	}
	released := describePlan(func(*cobra.Command) {})
	for want, change := range map[string]func(*cobra.Command){
		"plan: removed": func(cmd *cobra.Command) { cmd.Use = "show" },
		"plan: changed from (command; alias diff) to (command)": func(cmd *cobra.Command) { cmd.Aliases = nil },
		"plan --out: removed":          func(cmd *cobra.Command) { cmd.ResetFlags() },
		`to (string; default "")`:      func(cmd *cobra.Command) { cmd.Flag("out").Shorthand = "" },
		`to (bool; default "true")`:    func(cmd *cobra.Command) { cmd.Flag("wait").DefValue = "true" },
		`to (string; default "false")`: func(cmd *cobra.Command) { cmd.Flag("wait").Value = cmd.Flag("out").Value },
	} {
		Check(t, Contains(compareStored(released, describePlan(change)), want))
	}
	extended := describePlan(func(cmd *cobra.Command) {
		cmd.Aliases = append(cmd.Aliases, "preview")
		cmd.Flag("wait").Shorthand = "w"
		cmd.Flags().Int("most", 0, "")
		cmd.AddCommand(&cobra.Command{Use: "show"})
	})
	Check(t, Equal(compareStored(released, extended), ""))
}

func TestChangesToJSONAreNoticed(t *testing.T) {
	source := strings.ReplaceAll(`
		type command struct{ Use string; Run func() }
		type run struct{ ID string 'json:"id"' }
		func printJSON[T any](T) {}
		func root() command { history(); return command{Use: "fleetdeck"} }
		func history() command { return command{Use: "history [RUN]", Run: func() { list(); show() }} }
		func list() { printJSON(struct{ Runs []run 'json:"runs"'; Count int 'json:"count"' }{}) }
		func show() { printJSON(struct{ Shown []run 'json:"runs"' }{}) }`, "'", "`")
	released, err := printedEntries(sample(t, source))
	Check(t, err)
	Check(t, Lacks(released, "fleetdeck"))
	for _, test := range []edit{
		{"an addition", "Count int", "More bool; Count int", ""},
		{"another Go name", "Count int", "Total int64", ""},
		{"a renamed key", `"count"`, `"total"`, "history .count: removed"},
		{"another type", "Count int", "Count string",
			"history .count: changed from (integer; always present) to (string; always present)"},
		{"a key that may be left out", `"count"`, `"count,omitempty"`,
			"history .count: changed from (integer; always present) to (integer)"},
		{"a key gone from one of two outputs", "Shown []run", "Shown []struct{}", "history .runs[].id: removed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			current, err := printedEntries(test.applyTo(t, source))
			Check(t, err)
			Check(t, Equal(compareStored(released, current), test.want))
		})
	}
	_, err = printedEntries(edit{from: "list(); show()", to: "list()"}.applyTo(t, source))
	Check(t, Contains(err, "in a function that a command calls"))
}

func TestChangesToSettingsAreNoticed(t *testing.T) {
	source := strings.ReplaceAll(`
		type list []string
		type choice struct{ Match list 'key:"match"' }
		type file struct{ choice; Name string 'key:"name,required"'; Soak bool 'key:"soak"' }`, "'", "`")
	describeFile := func(source *sourcePackage) []entry {
		return settingsChildren("", source.types.Scope().Lookup("file").Type())
	}
	released := describeFile(sample(t, source))
	for _, test := range []edit{
		{"a key that becomes optional", ",required", "", ""},
		{"a string that may also be a list", "Name string", "Name list", ""},
		{"a renamed key", `"soak"`, `"rest"`, ".soak: removed"},
		{"a key that becomes required", `"soak"`, `"soak,required"`, ".soak: changed from (boolean; optional) to (boolean)"},
		{"a list that may not be a string", "Match list", "Match []string",
			".match: changed from (string; list; optional) to (list; optional)"},
	} {
		t.Run(test.name, func(t *testing.T) {
			Check(t, Equal(compareStored(released, describeFile(test.applyTo(t, source))), test.want))
		})
	}
}
