package inspect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// Warning is the warning events that are equal but for the pod and the member.
type Warning struct {
	// Kind is that of the objects that the events are about, such as Pod.
	Kind, Reason string
	// Message has <pod> and <ip> in place of a pod's name and address.
	Message string
	// Count is how often it has happened in all, and Objects to how many objects.
	Count, Objects int
	Members        []string
	LastSeen       time.Time
}

// warningEvent is what is kept of an event.
type warningEvent struct {
	about           corev1.ObjectReference
	reason, message string
	count           int
	lastSeen        time.Time
}

func newWarningEvent(event corev1.Event) warningEvent {
	count := event.Count
	if event.Series != nil {
		count = event.Series.Count
	}
	return warningEvent{
		about:    event.InvolvedObject,
		reason:   event.Reason,
		message:  event.Message,
		count:    max(int(count), 1),
		lastSeen: kube.LastSeen(event),
	}
}

// memberEvent is an event that concerns the workload on one member.
type memberEvent struct {
	warningEvent
	member string
	// pod is nil unless the event is about one.
	pod *Pod
	// sensitive is nil unless the workload holds decrypted values.
	sensitive *secret.Values
}

// refusedPod matches the generated name of a pod that could not be created.
var refusedPod = regexp.MustCompile(`([Pp]ods?) "[^"]+-[a-z0-9]{5}" is (forbidden|invalid)`)

// commonMessage returns the message without secret values, and without what differs from pod to pod.
func (e memberEvent) commonMessage() string {
	message := e.sensitive.Scrub(e.message)
	message = strings.TrimPrefix(message, "(combined from similar events): ")
	if e.pod == nil {
		return refusedPod.ReplaceAllString(message, `$1 "<pod>" is $2`)
	}
	message = e.pod.Hide(message)
	asKubeletWritesIt := e.pod.Name + "_" + e.pod.Namespace + "(" + string(e.pod.UID) + ")"
	message = strings.ReplaceAll(message, asKubeletWritesIt, "<pod>")
	message = replaceWord(message, e.pod.Name, "<pod>")
	return replaceWord(message, e.pod.IP, "<ip>")
}

// replaceWord replaces a name or an address where it is not part of a longer one.
func replaceWord(text, word, replacement string) string {
	if word == "" {
		return text
	}
	parts := strings.Split(text, word)
	var out strings.Builder
	for i, part := range parts[:len(parts)-1] {
		out.WriteString(part)
		next := parts[i+1]
		isInsideName := part != "" && isNameCharacter(part[len(part)-1]) || next != "" && isNameCharacter(next[0])
		if isInsideName {
			out.WriteString(word)
		} else {
			out.WriteString(replacement)
		}
	}
	out.WriteString(parts[len(parts)-1])
	return out.String()
}

func isNameCharacter(c byte) bool { return c == '-' || 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }

// countWarnings counts equal events once, and puts the latest first.
func countWarnings(events []memberEvent) []Warning {
	type key struct{ kind, reason, message string }
	groups := map[key][]memberEvent{}
	for _, e := range events {
		k := key{kind: e.about.Kind, reason: e.reason, message: e.commonMessage()}
		groups[k] = append(groups[k], e)
	}
	var warnings []Warning
	for k, equal := range groups {
		warning := Warning{Kind: k.kind, Reason: k.reason, Message: k.message}
		members := sets.New[string]()
		objects := sets.New[types.UID]()
		for _, e := range equal {
			members.Insert(e.member)
			objects.Insert(e.about.UID)
			warning.Count += e.count
			if e.lastSeen.After(warning.LastSeen) {
				warning.LastSeen = e.lastSeen
			}
		}
		warning.Members = sets.List(members)
		warning.Objects = objects.Len()
		warnings = append(warnings, warning)
	}
	slices.SortFunc(warnings, func(a, b Warning) int {
		return cmp.Or(b.LastSeen.Compare(a.LastSeen), strings.Compare(a.Reason, b.Reason), strings.Compare(a.Message, b.Message))
	})
	return warnings
}
