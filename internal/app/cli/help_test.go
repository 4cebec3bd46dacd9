package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fleetdeck/internal/dev/testbed"
)

// eachCommand runs a subtest for cmd and each command below it. words lead to the command from the root.
func eachCommand(t *testing.T, cmd *cobra.Command, test func(t *testing.T, cmd *cobra.Command, words []string)) {
	t.Run(cmd.Name(), func(t *testing.T) { test(t, cmd, strings.Fields(cmd.CommandPath())[1:]) })
	for _, child := range cmd.Commands() {
		eachCommand(t, child, test)
	}
}

// printed returns what cobra itself prints for some arguments, such as a help or completions.
func printed(t *testing.T, args ...string) string {
	t.Helper()
	var text strings.Builder
	root := Command()
	root.SetOut(&text)
	root.SetErr(&strings.Builder{})
	root.SetArgs(args)
	testbed.Check(t, root.Execute())
	return text.String()
}

// parse reads arguments as a run does, and stops before the command would start.
func parse(t *testing.T, args []string) (*app, *cobra.Command) {
	t.Helper()
	a := newApp()
	cmd, rest, err := newRootCommand(a).Find(args)
	testbed.Check(t, err)
	testbed.Check(t, cmd.ParseFlags(rest))
	return a, cmd
}

var (
	// exampleArguments finds what follows "fleetdeck" in a line of shell, up to a pipe or a redirection.
	exampleArguments = regexp.MustCompile(`\bfleetdeck((?: (?:'[^']*'|[^\s|>)]+))*)`)
	shellWord        = regexp.MustCompile(`'[^']*'|\S+`)
	flagInHelp       = regexp.MustCompile(`(?m)^  (?:-\w,|   ) --([\w-]+)`)
)

// examplesOf returns the arguments of each example of a command.
func examplesOf(t *testing.T, cmd *cobra.Command) [][]string {
	t.Helper()
	var examples [][]string
	for example := range strings.SplitSeq(cmd.Example, "\n\n") {
		comment, line, _ := strings.Cut(example, "\n")
		match := exampleArguments.FindStringSubmatch(line)
		if !strings.HasPrefix(comment, "  # ") || match == nil {
			t.Fatalf("an example is a comment and then a command, unlike %q", example)
		}
		var args []string
		for _, word := range shellWord.FindAllString(match[1], -1) {
			args = append(args, strings.Trim(word, "'"))
		}
		examples = append(examples, args)
	}
	return examples
}

func flagsInHelp(help string) []string {
	var names []string
	for _, match := range flagInHelp.FindAllStringSubmatch(help, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return names
}

func TestEachHelpOpensWithADescriptionHasExamplesAndFits(t *testing.T) {
	eachCommand(t, Command(), func(t *testing.T, cmd *cobra.Command, words []string) {
		help := printed(t, append(words, "--help")...)
		if cmd.Long == "" || !strings.HasPrefix(help, cmd.Long) {
			t.Errorf("it opens with no description:\n%s", help)
		}
		testbed.Check(t, testbed.Contains(help, "Examples:\n  # "))
		for _, child := range cmd.Commands() {
			testbed.Check(t, testbed.Contains(help, "\n  "+child.Name()+" ", child.Short))
		}
		for line := range strings.SplitSeq(help, "\n") {
			if len(line) > helpWidth {
				t.Errorf("this line has %d columns: %s", len(line), line)
			}
		}
	})
}

func TestEachExampleParsesAndUsesListedFlags(t *testing.T) {
	eachCommand(t, Command(), func(t *testing.T, described *cobra.Command, _ []string) {
		for _, args := range examplesOf(t, described) {
			a, cmd := parse(t, args)
			testbed.Check(t, cmd.ValidateArgs(cmd.Flags().Args()))
			testbed.Check(t, a.flags.check(cmd))
			testbed.Check(t, testbed.Contains(cmd.CommandPath(), described.CommandPath()))
			cmd.Flags().Visit(func(flag *pflag.Flag) {
				if flag.Hidden {
					t.Errorf("%v uses --%s, which the help does not list", args, flag.Name)
				}
			})
		}
	})
}

func TestHelpAndCompletionListTheFlagsThatMatter(t *testing.T) {
	testbed.Check(t, testbed.Equal(flagsInHelp(printed(t, "version", "--help")), "[help output]"))
	testbed.Check(t, testbed.Equal(flagsInHelp(printed(t, "help", "get")),
		"[all-namespaces as as-group concurrency config context help hub kubeconfig namespace output selector timeout]"))
	eachCommand(t, Command(), func(t *testing.T, cmd *cobra.Command, words []string) {
		listed := flagsInHelp(printed(t, append(words, "--help")...))
		for _, name := range listings[cmd.Name()].flags {
			if !slices.Contains(listed, name) {
				t.Errorf("the help lacks --%s", name)
			}
		}
		completions := printed(t, slices.Concat([]string{cobra.ShellCompNoDescRequestCmd}, words, []string{"--"})...)
		var offered []string
		for line := range strings.Lines(completions) {
			if name, isFlag := strings.CutPrefix(strings.TrimSpace(line), "--"); isFlag {
				offered = append(offered, name)
			}
		}
		slices.Sort(offered)
		testbed.Check(t, testbed.Equal(strings.Join(offered, " "), strings.Join(listed, " ")))
	})
}

func TestEachCommandTakesEverySharedFlagBeforeOrAfterItsName(t *testing.T) {
	var all []string
	Command().PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		switch flag.Value.Type() {
		case "bool":
			all = append(all, "--"+flag.Name)
		case "duration":
			all = append(all, "--"+flag.Name, "7s")
		default:
			all = append(all, "--"+flag.Name, "7")
		}
	})
	eachCommand(t, Command(), func(t *testing.T, wanted *cobra.Command, words []string) {
		for _, args := range [][]string{slices.Concat(words, all), slices.Concat(all, words)} {
			a, cmd := parse(t, args)
			testbed.Check(t, testbed.Equal(cmd.CommandPath(), wanted.CommandPath()))
			given := a.flags
			values := []any{given.files, given.timeout, *given.maxDeletes, given.readOnly}
			testbed.Check(t, testbed.Equal(values, "[[7] 7s 7 true]"))
			cmd.Root().PersistentFlags().VisitAll(func(flag *pflag.Flag) {
				if !cmd.Flags().Changed(flag.Name) {
					t.Errorf("--%s does not count as given", flag.Name)
				}
			})
		}
	})
}

func TestOnlyPathsCompleteToFiles(t *testing.T) {
	const files, nothingElse, folders = ":0\n", ":4\n", ":16\n"
	for args, want := range map[string]string{
		"plan -f":          files,
		"get -f":           files,
		"--plan":           files,
		"plan --out":       files,
		"apply -k":         folders,
		"plan":             nothingElse,
		"get -l":           nothingElse,
		"scale --replicas": nothingElse,
		"plan -o":          "text\njson\nmarkdown\n" + nothingElse,
		"get -o":           "text\njson\n" + nothingElse,
	} {
		words := slices.Concat([]string{cobra.ShellCompRequestCmd}, strings.Fields(args), []string{""})
		testbed.Check(t, testbed.Equal(args+": "+printed(t, words...), args+": "+want))
	}
}
