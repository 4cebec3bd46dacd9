package compare

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/roster"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/filledin"
	"fleetdeck/internal/k8s/secret"
)

// Comparison gathers the members' answers about one object, and publishes a Result as they arrive.
// It keeps one copy of each distinct content, however many members have it.
type Comparison struct {
	*async.Latest[*Result]
	// ref has the version in which the object is read wherever that is served.
	ref     inspect.Ref
	members []*fleet.Member
	roster  *roster.Roster

	mu sync.Mutex
	// answers are by the name of the member.
	answers  map[string]answer
	contents map[digest]*content
	// samples has one live object for each distinct content and set of sensitive fields. Together they tell what to mask.
	samples map[sampleKey]map[string]any
}

// answer is what one member has said. If it is the zero value, the member lacks the object.
type answer struct {
	problem    string
	content    *content
	apiVersion string
	// uid is the same on the aliases of one cluster.
	uid            types.UID
	maybeAllocated []fields.Path
	// supplied is nil unless controllers fill in a part of the object.
	supplied *suppliedPart
}

type sampleKey struct {
	digest digest
	marks  string
}

// New returns a comparison that has no answers yet. ref needs no version.
// The order of the members is that of the names in the result, and breaks ties between variants.
func New(members []*fleet.Member, ref inspect.Ref) *Comparison {
	ref.Version = commonVersion(members, ref)
	c := &Comparison{
		ref:      ref,
		members:  members,
		roster:   report.Roster(members),
		answers:  map[string]answer{},
		contents: map[digest]*content{},
		samples:  map[sampleKey]map[string]any{},
	}
	c.Latest = async.NewLatest(c.result)
	return c
}

// Read asks every member, at most atOnce at a time, and returns when all have answered or failed.
func (c *Comparison) Read(ctx context.Context, atOnce int) {
	async.Each(c.members, atOnce, func(member *fleet.Member) {
		live, err := read(ctx, member, c.ref)
		c.Add(member.Name, live, err)
	})
}

// Add takes the answer of one member: the object, nil if it has none, or why it could not be read.
func (c *Comparison) Add(member string, live *unstructured.Unstructured, err error) {
	var given answer
	if err != nil {
		given.problem = err.Error()
	} else if live != nil {
		given = answer{
			content:        newContent(filledin.Comparable(live)),
			apiVersion:     live.GetAPIVersion(),
			uid:            live.GetUID(),
			maybeAllocated: filledin.MaybeAllocated(live),
			supplied:       suppliedPartOf(live),
		}
	}
	defer c.Touch()
	c.mu.Lock()
	defer c.mu.Unlock()
	if given.content != nil {
		key := given.content.digest
		c.contents[key] = cmp.Or(c.contents[key], given.content)
		c.samples[sampleKey{digest: key, marks: secret.MarksOf(live.Object).String()}] = live.Object
		given.content = c.contents[key]
	}
	c.answers[member] = given
}

func (c *Comparison) result(revision uint64) *Result {
	c.mu.Lock()
	answers := maps.Clone(c.answers)
	samples := slices.Collect(maps.Values(c.samples))
	c.mu.Unlock()

	var missing, waiting []string
	var holders []holder
	byProblem := map[string][]string{}
	byVersion := map[string][]string{}
	for _, member := range c.members {
		switch given, hasAnswered := answers[member.Name]; {
		case !hasAnswered:
			waiting = append(waiting, member.Name)
		case given.problem != "":
			byProblem[given.problem] = append(byProblem[given.problem], member.Name)
		case given.content == nil:
			missing = append(missing, member.Name)
		default:
			holders = append(holders, holder{member: member, answer: given})
			byVersion[given.apiVersion] = append(byVersion[given.apiVersion], member.Name)
		}
	}
	delete(byVersion, c.ref.GroupVersion().String())
	cover := inspect.CoverOf(samples...)
	allocated := c.omissions(leaveOutAllocated(holders, cover), whyAllocated)
	dropped := c.omissions(markDropped(holders), whyDropped)
	result := &Result{
		Revision:      revision,
		Ref:           c.ref,
		MemberCount:   len(c.members),
		Roster:        c.roster,
		Missing:       c.set(missing),
		Waiting:       c.set(waiting),
		Unread:        c.notes(byProblem),
		OtherVersions: c.notes(byVersion),
		NotCompared:   slices.Concat(allocated, dropped, c.omissions(differingSupplied(holders), whySupplied)),
	}
	if groups := groupByContent(holders); len(groups) > 0 {
		result.YAML = fields.Unfolded(cover.Mask(groups[0].content.fields))
		result.Variants = c.variants(groups, cover)
	}
	return result
}

// variants describes each group by its differences from the largest. Among variants of one size, those that differ in unusual
// fields come first, so that a hotfix is not lost among differing host names.
func (c *Comparison) variants(groups []*group, cover secret.Cover) []Variant {
	var variants []Variant
	countBySummary := map[string]int{}
	for _, g := range groups {
		variant := newVariant(c.set(g.names), g.differencesFrom(groups[0], cover))
		variants = append(variants, variant)
		countBySummary[variant.Summary]++
	}
	slices.SortStableFunc(variants[1:], func(a, b Variant) int {
		return cmp.Or(len(b.Names)-len(a.Names), countBySummary[a.Summary]-countBySummary[b.Summary])
	})
	largest := &variants[0]
	if len(largest.Names) > roster.MaxListed && c.roster.DescribeExactly(largest.Names) != largest.Description {
		largest.Description = "all others"
	}
	return variants
}

func (c *Comparison) set(names []string) Set {
	return Set{Names: names, Description: c.roster.Describe(names)}
}

// notes makes a note of each text. The note with the most members comes first.
func (c *Comparison) notes(namesByText map[string][]string) []Note {
	var notes []Note
	for text, names := range namesByText {
		notes = append(notes, Note{Set: c.set(names), Text: text})
	}
	slices.SortFunc(notes, func(a, b Note) int { return cmp.Or(len(b.Names)-len(a.Names), cmp.Compare(a.Text, b.Text)) })
	return notes
}

func (c *Comparison) omissions(namesByField map[string][]string, reason string) []Omission {
	var omissions []Omission
	for _, note := range c.notes(namesByField) {
		omissions = append(omissions, Omission{Set: note.Set, Field: note.Text, Reason: reason})
	}
	return omissions
}
