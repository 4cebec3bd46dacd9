package lifecycle

import (
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOfGivesTheDatesAndTheReplacement(t *testing.T) {
	for _, test := range []struct {
		apiVersion, kind string
		want             Lifecycle
	}{
		{"batch/v1beta1", "CronJob", Lifecycle{"1.21", "1.25", "batch/v1"}},
		{"extensions/v1beta1", "Ingress", Lifecycle{"1.14", "1.22", "networking.k8s.io/v1"}},
		{"node.k8s.io/v1beta1", "RuntimeClass", Lifecycle{"1.22", "1.25", "node.k8s.io/v1"}},
		{"policy/v1beta1", "PodSecurityPolicy", Lifecycle{"1.21", "1.25", ""}},
		{"autoscaling/v2beta2", "HorizontalPodAutoscaler", Lifecycle{"1.23", "1.26", "autoscaling/v2"}},
		{"apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", Lifecycle{"1.16", "1.22", "apiextensions.k8s.io/v1"}},
		{"v1", "Endpoints", Lifecycle{"1.33", "", "discovery.k8s.io/v1"}},
		{"batch/v1", "CronJob", Lifecycle{}},
		{"batch/v1beta1", "CronJobList", Lifecycle{}},
		{"example.com/v1beta1", "CronJob", Lifecycle{}},
	} {
		got, isKnown := Of(schema.FromAPIVersionAndKind(test.apiVersion, test.kind))
		if got != test.want || isKnown != (test.want != Lifecycle{}) {
			t.Errorf("%s %s: got %+v and %t, want %+v", test.apiVersion, test.kind, got, isKnown, test.want)
		}
	}
}

func TestReleasesAreComparedAsNumbers(t *testing.T) {
	cronJob := Lifecycle{DeprecatedIn: "1.21", RemovedIn: "1.25"}
	for release, want := range map[string]bool{"1.9": false, "1.24": false, "1.25": true, "1.100": true, "": false} {
		if cronJob.isRemovedIn(release) != want {
			t.Errorf("%q: want %t", release, want)
		}
	}
	if (Lifecycle{DeprecatedIn: "1.33"}).isRemovedIn("1.99") {
		t.Error("an API with no planned removal counts as removed")
	}
}

func TestAReplacementIsOneThatTheReleaseServes(t *testing.T) {
	for _, test := range []struct{ apiVersion, kind, release, want string }{
		{"flowcontrol.apiserver.k8s.io/v1beta1", "FlowSchema", "1.26", "flowcontrol.apiserver.k8s.io/v1beta3"},
		{"flowcontrol.apiserver.k8s.io/v1beta1", "FlowSchema", "1.32", "flowcontrol.apiserver.k8s.io/v1"},
		{"extensions/v1beta1", "PodSecurityPolicy", "1.16", "policy/v1beta1"},
		{"extensions/v1beta1", "PodSecurityPolicy", "1.25", ""},
		{"batch/v1", "CronJob", "1.25", ""},
	} {
		if got := ReplacementIn(schema.FromAPIVersionAndKind(test.apiVersion, test.kind), test.release); got != test.want {
			t.Errorf("%s %s in %s: got %q, want %q", test.apiVersion, test.kind, test.release, got, test.want)
		}
	}
	for gvk := range All() {
		replacement := schema.FromAPIVersionAndKind(ReplacementIn(gvk, "1.99"), gvk.Kind)
		if ending, _ := Of(replacement); ending.RemovedIn != "" {
			t.Errorf("%s is replaced by %s, which is removed too", gvk, replacement)
		}
	}
}

// A newer k8s.io/api may have deleted types, whose dates must then move to the list in undated.go.
func TestKnownUpToIsTheReleaseOfTheTypes(t *testing.T) {
	modules, err := os.ReadFile("../../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	if want := "k8s.io/api v0." + strings.TrimPrefix(KnownUpTo, "1.") + "."; !strings.Contains(string(modules), want) {
		t.Errorf("go.mod lacks %q: list the types that the new version has deleted in undated.go, and raise KnownUpTo", want)
	}
}
