package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/logs"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/lifecycle"
	"fleetdeck/reconcile"
)

const (
	// followPatience is how long the first lines wait for a cluster that has not answered, with --follow.
	followPatience = time.Second
	// followHold is how long a new line waits for earlier ones from clusters that are further away.
	followHold = 200 * time.Millisecond
	// timeoutPerPatience gives the share of --timeout that lines wait for a silent cluster, without --follow.
	timeoutPerPatience = 5
	// logTimeLayout always has nine decimals, so that times line up and sort as text.
	logTimeLayout = "2006-01-02T15:04:05.000000000Z07:00"
)

type logLineJSON struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
	Time      string `json:"time"`
	Message   string `json:"message"`
}

type logsCommand struct {
	*app
	query      logs.Query
	tail       int
	grep       string
	timestamps bool

	// pattern is nil without --grep.
	pattern *regexp.Regexp
}

func newLogsCommand(a *app) *cobra.Command {
	c := &logsCommand{app: a}
	cmd := &cobra.Command{
		Use:   "logs KIND/NAME",
		Short: "Print a workload's logs from all clusters, merged by time",
		Long: `Print the logs of a workload's pods on all clusters, merged by time.

KIND is any name that kubectl takes, and a NAME alone is a pod. Each line starts
with its cluster, its pod and, if pods have several, its container. With -o json
each line is one JSON object. Unlike in kubectl, -f is not short for --follow.

Exit status: 0 all was read, or you ended it; 2 a cluster or a log could not be
read, or no cluster has the object.`,
		Example: `  # Search the last ten minutes
  fleetdeck logs deploy/web -n shop --since 10m --grep 'timeout|refused'

  # See what crashed containers logged last
  fleetdeck logs deploy/web -n shop --previous --tail 20

  # Follow new lines in production
  fleetdeck logs daemonset/agent -n kube-system -l env=prod --follow --tail 0`,
		Args:              logsArguments,
		ValidArgsFunction: objectCompleter{app: a}.complete,
		RunE:              c.run,
	}
	set := cmd.Flags()
	set.BoolVar(&c.query.Follow, "follow", false, "keep printing new lines, from new pods too; for a Pod or a Job, until it ends")
	set.BoolVarP(&c.query.Previous, "previous", "p", false, "read what each container logged before its last restart")
	set.DurationVar(&c.query.Since, "since", 0, "only lines that are newer than this, such as 10m")
	set.IntVar(&c.tail, "tail", -1, "`number` of lines to read from the end of each log, or -1 for all")
	set.StringVarP(&c.query.Container, "container", "c", "",
		"only the container of this `name` (default all, init containers too)")
	set.StringVar(&c.grep, "grep", "", "only lines that match this regular `expression`")
	set.BoolVar(&c.timestamps, "timestamps", false, "start each line with its time")
	set.IntVar(&c.query.MaxStreams, "max-log-requests", logs.DefaultMaxStreams, "`number` of logs to read at once")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if strings.HasSuffix(err.Error(), "in -f") {
			return errShortFollow
		}
		return cmd.Root().FlagErrorFunc()(cmd, err)
	})
	return cmd
}

var errShortFollow = errors.New("-f names manifests, which logs does not read; write --follow to follow")

// logsArguments catches kubectl's -f, which here takes the word after it for a file.
func logsArguments(cmd *cobra.Command, args []string) error {
	files, _ := cmd.Flags().GetStringArray("filename") // every command has it
	hasTakenFlag := slices.ContainsFunc(files, func(file string) bool { return len(file) > 1 && file[0] == '-' })
	if hasTakenFlag || len(files) > 0 && len(args) == 0 {
		return errShortFollow
	}
	return argumentCount(1, 2)(cmd, args)
}

func (c *logsCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.readFlags(cmd); err != nil {
		return err
	}
	if len(args) == 1 && !strings.Contains(args[0], "/") {
		args = []string{"pods", args[0]}
	}
	object, err := parseObjectArgument(args)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	members, err := c.connectForLogs(ctx)
	if err != nil {
		return err
	}
	defer members.Close()

	// A write to a reader that has stalled cannot be interrupted, so it is not waited for.
	result := make(chan error, 1)
	go async.Guard(func() { result <- c.print(ctx, members, object) })
	go async.Guard(func() { stopWhenReaderGoes(ctx, c.stdout.file, stop) })
	select {
	case err = <-result:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (c *logsCommand) readFlags(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	switch {
	case given("since") && c.query.Since <= 0:
		return errors.New("--since must be above zero, such as 10m")
	case c.tail < -1:
		return errors.New("--tail must be 0 or more, or -1 for all")
	case c.query.MaxStreams < 1:
		return errors.New("--max-log-requests must be at least 1")
	case given("container") && c.query.Container == "":
		return errors.New("--container is empty; give a name, or leave it out for all")
	}
	if c.tail >= 0 {
		c.query.Tail = &c.tail
	}
	c.query.Patience = c.flags.timeout / timeoutPerPatience
	if c.query.Follow {
		c.query.Patience = followPatience
		c.query.Hold = followHold
		c.query.EndsWithObject = true
	}
	c.stdout.hasJSONLines = true
	if c.grep == "" {
		return nil
	}
	var err error
	c.pattern, err = regexp.Compile(c.grep)
	if err != nil {
		return fmt.Errorf("--grep: %w", err)
	}
	return nil
}

// connectForLogs opens a fleet whose members come back after a failure, if logs are followed. The caller closes it.
func (c *logsCommand) connectForLogs(ctx context.Context) (*fleet.Fleet, error) {
	options, err := c.fleetOptions()
	if err != nil {
		return nil, err
	}
	options.Live = c.query.Follow
	return openFleet(ctx, withTerminalForPlugins(options))
}

// resolve does not wait for all members if the kind is one of Kubernetes' own, since no further kind could take its name.
func (c *logsCommand) resolve(ctx context.Context, members *fleet.Fleet, object objectArgument) (inspect.Ref, error) {
	const pollInterval = 20 * time.Millisecond
	started := time.Now()
	for ; ctx.Err() == nil; async.Sleep(ctx, pollInterval) {
		snapshot := members.Snapshot()
		if err := requireMembers(snapshot); err != nil {
			return inspect.Ref{}, err
		}
		ref, err := object.resolve(snapshot.Members, c.flags.namespace)
		isSure := lifecycle.IsBuiltIn(ref.Group) || snapshot.Settled() || time.Since(started) > c.query.Patience
		if err == nil && isSure {
			return ref, nil
		}
		if snapshot.Settled() {
			problems := append(fleetProblems(snapshot), reconcile.Problem{Message: err.Error()})
			c.stderr.problems("error", report.ProblemsToPrint(report.Roster(snapshot.Members), problems))
			return inspect.Ref{}, exitIncomplete
		}
	}
	return inspect.Ref{}, ctx.Err()
}

func (c *logsCommand) print(ctx context.Context, members *fleet.Fleet, object objectArgument) error {
	var err error
	c.query.Object, err = c.resolve(ctx, members, object)
	if err != nil {
		return err
	}
	passedOver := contextNamespacesPassedOver(members.Snapshot().Members, c.query.Object, c.flags.namespace)
	if passedOver != "" {
		c.stderr.line("warning: " + passedOver + "; name one with -n")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reader := logs.Read(ctx, members, c.query)
	notes := newLogNotes(c.stderr, members, reader)
	var watching async.Group
	if c.query.Follow {
		watching.Go(func() {
			notes.follow(ctx)
			stop()
		})
	}
	err = c.printLines(ctx, reader)
	stop()
	watching.Wait()
	switch {
	case c.stdout.failure() != nil: // Main reports any but a closed pipe
		return nil
	case errors.Is(err, io.EOF):
		return notes.finish()
	case notes.hasMistake:
		return exitIncomplete
	}
	return err
}

// printLines ends with io.EOF after the last line, and with nil once nothing can be written.
func (c *logsCommand) printLines(ctx context.Context, reader *logs.Reader) error {
	for c.stdout.failure() == nil {
		lines, err := reader.Next(ctx)
		if err != nil {
			return err
		}
		namesContainer := c.query.Container == "" && len(reader.Statuses.Get().Containers) > 1
		var text strings.Builder
		for _, line := range lines {
			switch {
			case c.pattern != nil && !c.pattern.MatchString(line.Text):
			case c.flags.wantsJSON():
				_ = printJSON(c.stdout, logLineAsJSON(line)) // strings always encode
			default:
				c.writeText(&text, line, namesContainer)
			}
		}
		if text.Len() > 0 {
			c.stdout.raw(text.String())
		}
	}
	return nil
}

// writeText escapes every control character but the tab, with which stack traces are indented.
func (c *logsCommand) writeText(text *strings.Builder, line *logs.Line, namesContainer bool) {
	if c.timestamps {
		text.WriteString(line.Time.UTC().Format(logTimeLayout) + " ")
	}
	text.WriteString(printable.Line(line.Member+" "+line.Pod) + " ")
	if namesContainer {
		text.WriteString(printable.Line(line.Container) + " ")
	}
	separator := ""
	for part := range strings.SplitSeq(line.Text, "\t") {
		text.WriteString(separator + printable.Line(part))
		separator = "\t"
	}
	text.WriteString("\n")
}

func logLineAsJSON(line *logs.Line) logLineJSON {
	return logLineJSON{
		Cluster:   line.Member,
		Namespace: line.Namespace,
		Pod:       line.Pod,
		Container: line.Container,
		Time:      line.Time.UTC().Format(logTimeLayout),
		Message:   line.Text,
	}
}
