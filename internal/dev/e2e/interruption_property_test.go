package e2e_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/history"
)

// variedManifest gives one object in two versions, 1 and 2.
type variedManifest func(name string, version int) string

// From one version to the next, these are updated.
var updatable = []variedManifest{
	func(name string, version int) string { return ConfigMap(name, fmt.Sprint(version)) },
	func(name string, version int) string { return Secret(name, fmt.Sprintf("k: v%d", version)) },
	func(name string, version int) string {
		return Deployment(name, fmt.Sprint("web:", version), fmt.Sprintf("envFrom: [{configMapRef: {name: conf-%d}}]", version))
	},
	func(name string, version int) string {
		const format = "---\napiVersion: v1\nkind: Service\nmetadata: {name: %s}\nspec: {ports: [{port: 80, targetPort: %d}]}\n"
		return fmt.Sprintf(format, name, 8000+version)
	},
}

// From one version to the next, these are replaced.
var replaceable = []variedManifest{
	func(name string, version int) string {
		return ConfigMap(name, fmt.Sprint(version)) + "immutable: true\n"
	},
	func(name string, version int) string {
		return strings.ReplaceAll(Deployment(name, "web:1"), "app: "+name, fmt.Sprintf("app: %s-%d", name, version))
	},
}

// randomManifests returns two versions of a bundle. Going from one to the other creates, updates, replaces and prunes.
func randomManifests(random *rand.Rand) (first, second string) {
	first = ConfigMap("keep", "1") + Secret("keep", "k: v") + ConfigMap("conf-1", "1")
	second = ConfigMap("keep", "1") + Secret("keep", "k: v") + ConfigMap("conf-2", "2")
	all := slices.Concat(updatable, replaceable)
	add := func(prefix string, among []variedManifest, from, to int) {
		for i := range 1 + random.IntN(3) {
			name := fmt.Sprint(prefix, i)
			manifest := among[random.IntN(len(among))]
			if from > 0 {
				first += manifest(name, from)
			}
			if to > 0 {
				second += manifest(name, to)
			}
		}
	}
	add("created", all, 0, 2)
	add("updated", updatable, 1, 2)
	add("replaced", replaceable, 1, 2)
	add("pruned", all, 1, 0)
	return first, second
}

// ordeal takes the bundle "shop" from one random version to another and back, through faults.
type ordeal struct {
	*operator
	random  *rand.Rand
	witness *witness
	journal history.Journal
}

func TestARunThatIsInterruptedAnywhereWritesOnlyWhatItShowedAndCanBeUndone(t *testing.T) {
	t.Parallel()
	for seed := range Rounds(len(faultKinds)) {
		inApply := faultKinds[seed%len(faultKinds)]
		inUndo := faultKinds[(1+seed+seed/len(faultKinds))%len(faultKinds)]
		t.Run(fmt.Sprint("seed ", seed, " ", inApply, " ", inUndo), func(t *testing.T) {
			o := &ordeal{operator: newOperatorWithControllers(t, "eu"), random: rand.New(rand.NewPCG(uint64(seed), 0))}
			o.journal = history.Journal(filepath.Join(o.home, ".local", "state", "fleetdeck", "journal"))
			o.goThrough(inApply, inUndo)
		})
	}
}

func (o *ordeal) goThrough(inApply, inUndo faultKind) {
	first, second := randomManifests(o.random)
	o.first.Apply("other", o.In(WithMetadata(ConfigMap("bystander", "1"), "labels: {fleetdeck/bundle: shop}")))
	o.save("shop/a.yaml", first).run(0, o.namedBundleArgs("shop", "apply", "--yes", "--wait")...)
	o.first.Await(o.ConfigMap("kube-root-ca.crt"), "kind", "ConfigMap") // a controller adds it
	o.witness = newWitness(o.operator)
	original := o.witness.contents()

	o.save("shop/a.yaml", second)
	apply := o.namedBundleArgs("shop", "apply", "--allow-replace")
	if o.random.IntN(2) == 0 {
		apply = append(apply, "--wait")
	}
	planned := o.plannedChanges()
	finish := o.random.IntN(2) == 0
	shown := o.interrupt(inApply, finish, apply)
	Check(o.t, Equal(describeChanges(shown), describeChanges(planned)))

	runs := o.runsWithRevisions()[1:]
	interrupted := o.random.IntN(max(1, len(runs)))
	for i, run := range slices.Backward(runs) {
		undo := []string{"undo", run, "--allow-replace"}
		if i == interrupted {
			o.interrupt(inUndo, true, undo)
		} else {
			o.runUnhindered(undo)
		}
	}
	Check(o.t, Equal(o.witness.contents(), original))

	// The inventory is whole: the bundle is in sync, and emptying it leaves only what is others'.
	o.save("shop/a.yaml", first).run(0, o.namedBundleArgs("shop", "plan")...)
	o.save("shop/a.yaml", "").run(0, o.namedBundleArgs("shop", "apply", "--yes", "--allow-empty")...)
	left := regexp.MustCompile(`(?m)^[^:]+`).FindAllString(o.witness.contents(), -1)
	Check(o.t, Equal(strings.Join(left, ", "), "ConfigMap bystander, ConfigMap kube-root-ca.crt"))
}

// interrupt runs a command with a fault at a random write and, if it is to finish, again without. It returns the plan.
func (o *ordeal) interrupt(kind faultKind, finish bool, args []string) []history.Change {
	o.t.Helper()
	f := fault{
		kind:   kind,
		write:  1 + o.random.IntN(o.countWrites(args)),
		after:  o.random.IntN(2) == 0,
		length: time.Duration(500+o.random.IntN(2500)) * time.Millisecond,
	}
	args = append(slices.Clip(args), "--yes")
	earlier := o.journalled()
	var contentsAfterRival, recordsAfterRival string
	var rivalTookLock bool
	ending := f.run(o.operator, func() {
		rival := o.run(0, args...) // it waits until the lease has expired, unless nothing is left to write
		rivalTookLock = strings.Contains(rival.stdout, "\nRun ")
		contentsAfterRival = o.witness.contents()
		recordsAfterRival = o.records()
	}, args...)
	o.t.Logf("%v with %s, struck: %t, status %d\n%s", args, f, ending.struck, ending.status, ending.output)
	run := o.firstRunSince(earlier)
	stories := o.witness.changed()
	switch {
	case !ending.struck || kind == outage:
		Check(o.t, Equal(ending.status, "0"))
		finish = true
	case kind == terminated:
		Check(o.t, Contains("0 2", fmt.Sprint(ending.status)))
		o.requireNoReplaceHalfDone(run, stories)
	case kind == killed:
		expireLease(o.operator)
	case kind == suspended:
		Check(o.t, Contains("0 2", fmt.Sprint(ending.status)))
		Check(o.t, Equal(o.witness.contents(), contentsAfterRival))
		if rivalTookLock {
			Check(o.t, Equal(o.records(), recordsAfterRival))
		}
		finish = true
	}
	if kind != suspended {
		o.requireTrueResults(run, stories)
	}
	if finish && ending.status != 0 && kind != suspended {
		o.run(0, args...)
	}
	o.requireAsShown(run, finish)
	return run.Changes
}

func (o *ordeal) runUnhindered(args []string) {
	o.t.Helper()
	earlier := o.journalled()
	o.t.Logf("%v\n%s", args, o.run(0, append(args, "--yes")...).stdout)
	o.requireAsShown(o.firstRunSince(earlier), true)
}

// requireAsShown requires all that the watch has seen to be in a run's plan and, if that is complete, the reverse too.
func (o *ordeal) requireAsShown(run history.Run, complete bool) {
	o.t.Helper()
	stories := o.witness.takeStories()
	for _, change := range run.Changes {
		name := change.Kind + " " + change.Name
		story, changed := stories[name]
		delete(stories, name)
		if complete && (!changed || story.last().exists() == (change.Action == "delete")) {
			o.t.Fatalf("%s: the plan showed %q, and the watch saw %q", name, change.Action, story)
		}
		if !changed {
			continue
		}
		if err := story.differsFrom(change); err != nil {
			o.t.Fatalf("%s: %v", name, err)
		}
	}
	if len(stories) > 0 {
		o.t.Fatalf("the plan did not name %v", stories)
	}
}

// requireTrueResults requires each object to have changed if its result is done, and to be as it was unless that is unknown.
func (o *ordeal) requireTrueResults(run history.Run, stories map[string]objectStory) {
	o.t.Helper()
	for _, result := range run.Results {
		story, changed := stories[result.Kind+" "+result.Name]
		if result.Outcome != "unknown" && changed != (result.Outcome == "done") {
			o.t.Fatalf("%+v, and the watch saw %q", result, story)
		}
	}
}

func (o *ordeal) requireNoReplaceHalfDone(run history.Run, stories map[string]objectStory) {
	o.t.Helper()
	for _, change := range run.Changes {
		if story := stories[change.Kind+" "+change.Name]; change.Action == "replace" && story.String() == "delete" {
			o.t.Fatalf("%s %s was left deleted", change.Kind, change.Name)
		}
	}
}

var plannedTotal = regexp.MustCompile(`(\d+) to (create|update|replace|delete)`)

// countWrites returns about how many writes a command would send. It declines the command's question.
func (o *ordeal) countWrites(args []string) int {
	const forRecords = 6 // the lock, the revision and the inventory, each before and after the objects
	writes := forRecords
	if slices.Contains(args, "--wait") { // the deletes follow the gate, under a lock of their own
		writes += forRecords
	}
	cmd := o.command(args...)
	cmd.Stdin = strings.NewReader("n\n")
	output, _ := cmd.Output() // declining is status 1
	for _, total := range plannedTotal.FindAllStringSubmatch(string(output), -1) {
		count, _ := strconv.Atoi(total[1])
		writes += count
		if total[2] == "replace" {
			writes += count
		}
	}
	return writes
}

func (o *ordeal) plannedChanges() []history.Change {
	o.t.Helper()
	var plan struct {
		Changes []struct {
			history.Change
			Manifest json.RawMessage `json:"manifest"` // the journal has it as YAML
		}
	}
	printed := o.run(1, o.namedBundleArgs("shop", "plan", "--allow-replace", "-o", "json")...).stdout
	Check(o.t, json.Unmarshal([]byte(printed), &plan))
	var changes []history.Change
	for _, change := range plan.Changes {
		changes = append(changes, change.Change)
	}
	return changes
}

func describeChanges(changes []history.Change) string {
	var text strings.Builder
	for _, change := range changes {
		fmt.Fprintln(&text, change.Action, change.Kind, change.Name)
		for _, field := range change.Fields {
			fmt.Fprintf(&text, "  %s\n", kube.JSON(field))
		}
	}
	return text.String()
}

// journalled returns the runs of the journal, the oldest first.
func (o *ordeal) journalled() []history.Run {
	o.t.Helper()
	runs, err := o.journal.List()
	Check(o.t, err)
	slices.SortFunc(runs, func(a, b history.Run) int { return a.Started.Compare(b.Started) })
	return runs
}

// firstRunSince returns the run that followed some others. It is zero if that had no changes.
func (o *ordeal) firstRunSince(earlier []history.Run) history.Run {
	o.t.Helper()
	runs := o.journalled()
	if len(runs) == len(earlier) {
		return history.Run{}
	}
	run, err := o.journal.Read(runs[len(earlier)].ID)
	Check(o.t, err)
	return run
}

// runsWithRevisions names the runs that can be undone, the oldest first.
func (o *ordeal) runsWithRevisions() []string {
	o.t.Helper()
	secrets := strings.Join(o.first.Names(o.Core("secrets", "")), " ")
	var runs []string
	for _, run := range o.journalled() {
		if strings.Contains(secrets, run.ID) {
			runs = append(runs, run.ID)
		}
	}
	return runs
}

// records prints the objects that the inventory lists.
func (o *ordeal) records() string {
	o.t.Helper()
	return o.first.Field(o.ConfigMap("fleetdeck-shop"), "data.objects")
}
