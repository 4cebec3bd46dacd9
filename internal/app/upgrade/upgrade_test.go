package upgrade

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
)

func describe(uses []Use) string {
	var lines []string
	for _, use := range uses {
		lines = append(lines, fmt.Sprintf("%s %s by %s", use.APIVersion(), use.Object(), use.User()))
	}
	return strings.Join(lines, "; ")
}

func TestParseVersion(t *testing.T) {
	for text, want := range map[string]Version{"1.32": 32, "v1.9": 9, "1.32.4": 32, "v1.30.2-eks-1": 30, "v1.31.0+k3s1": 31} {
		if got, err := parseVersion(text); got != want || err != nil {
			t.Errorf("%q: got %s and %v, want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "32", "2.1", "1.", "1.x", "1.32x", "latest", "1.99999999999999999999"} {
		_, err := parseVersion(text)
		Check(t, Contains(err, "such as 1.32"))
	}
}

func TestWhichEntriesOfManagedFieldsAreUses(t *testing.T) {
	type entries = []metav1.ManagedFieldsEntry
	wrote := func(manager, apiVersion string, second int64) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, APIVersion: apiVersion, Time: new(metav1.Unix(second, 0))}
	}
	status := wrote("cron", "batch/v1", 2)
	status.Subresource = "status"
	const byCron = "batch/v1beta1 CronJob shop/a by manager cron"
	for name, test := range map[string]struct {
		apiVersion, kind string
		entries          entries
		want             string
	}{
		"an old version":   {"batch/v1", "CronJob", entries{wrote("cron", "batch/v1beta1", 1)}, byCron},
		"a stable version": {"batch/v1", "CronJob", entries{wrote("cron", "batch/v1", 1)}, ""},
		"a manager that has moved on": {
			"batch/v1", "CronJob", entries{wrote("cron", "batch/v1beta1", 1), wrote("cron", "batch/v1", 2)}, "",
		},
		"a manager that has gone back": {
			"batch/v1", "CronJob", entries{wrote("cron", "batch/v1beta1", 2), wrote("cron", "batch/v1", 1)}, byCron,
		},
		"another manager's later write": {
			"batch/v1", "CronJob", entries{wrote("cron", "batch/v1beta1", 1), wrote("helm", "batch/v1", 2)}, byCron,
		},
		"a later write of the status": {
			"batch/v1", "CronJob", entries{wrote("cron", "batch/v1beta1", 1), status}, byCron,
		},
		"the control plane": {
			"batch/v1", "CronJob", entries{wrote("kube-controller-manager", "batch/v1beta1", 1)}, "",
		},
		"a version that is gone": {"apps/v1", "Deployment", entries{wrote("cron", "extensions/v1beta1", 1)}, ""},
		"no entries":             {"batch/v1", "CronJob", nil, ""},
		"no entries and no successor": {
			"policy/v1beta1", "PodSecurityPolicy", nil, "policy/v1beta1 PodSecurityPolicy shop/a by a live object",
		},
		"an event": {
			"events.k8s.io/v1", "Event", entries{wrote("cron", "events.k8s.io/v1beta1", 1)},
			"events.k8s.io/v1beta1 Event by manager cron",
		},
	} {
		t.Run(name, func(t *testing.T) {
			isServed := func(api schema.GroupVersionKind) bool { return api.Group != "extensions" }
			object := &metav1.ObjectMeta{Namespace: "shop", Name: "a", ManagedFields: test.entries}
			uses := usesInManagedFields(schema.FromAPIVersionAndKind(test.apiVersion, test.kind), object, isServed)
			Check(t, Equal(describe(uses), test.want))
		})
	}
}

func TestTheLastAppliedAnnotationTellsWhichVersionKubectlUses(t *testing.T) {
	const found = "batch/v1beta1 CronJob a by manager " + clientSideApplier
	for name, test := range map[string]struct{ applied, written, want string }{
		"it has moved on":                {"batch/v1", "batch/v1 batch/v1beta1", ""},
		"it has gone back":               {"batch/v1beta1", "batch/v1 batch/v1beta1", found},
		"another client wrote that note": {"batch/v1", "batch/v1beta1", found},
	} {
		t.Run(name, func(t *testing.T) {
			object := &metav1.ObjectMeta{Name: "a", Annotations: map[string]string{
				"kubectl.kubernetes.io/last-applied-configuration": fmt.Sprintf(`{"apiVersion": %q}`, test.applied),
			}}
			for apiVersion := range strings.FieldsSeq(test.written) {
				entry := metav1.ManagedFieldsEntry{Manager: clientSideApplier, APIVersion: apiVersion}
				object.ManagedFields = append(object.ManagedFields, entry)
			}
			isServed := func(schema.GroupVersionKind) bool { return true }
			uses := usesInManagedFields(schema.FromAPIVersionAndKind("batch/v1", "CronJob"), object, isServed)
			Check(t, Equal(describe(uses), test.want))
		})
	}
}

func TestALaterKubectlApplySupersedesKubectlCreate(t *testing.T) {
	object := &metav1.ObjectMeta{
		Name:        "a",
		Annotations: map[string]string{"kubectl.kubernetes.io/last-applied-configuration": `{"apiVersion": "batch/v1"}`},
		ManagedFields: []metav1.ManagedFieldsEntry{
			{Manager: "kubectl-create", APIVersion: "batch/v1beta1"},
			{Manager: clientSideApplier, APIVersion: "batch/v1"},
		},
	}
	isServed := func(schema.GroupVersionKind) bool { return true }
	Check(t, Equal(describe(usesInManagedFields(schema.FromAPIVersionAndKind("batch/v1", "CronJob"), object, isServed)), ""))
}

func TestReadingARecordNeverQuotesIt(t *testing.T) {
	const ingress = "apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: web}\n"
	const found = "extensions/v1beta1 Ingress shop/web by release shop/site"
	plain := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	zipped := func(text string) string {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err := writer.Write([]byte(text))
		Check(t, err)
		Check(t, writer.Close())
		return plain(packed.String())
	}
	record := func(manifest string) string { return string(kube.JSON(map[string]string{"manifest": manifest})) }
	for name, test := range map[string]struct {
		encoded, want string
		err           error
	}{
		"gzipped":     {zipped(record("---\n# Source: a\n" + Secret("s", "a: beta") + "---\n" + ingress)), found, nil},
		"not gzipped": {plain(record(ingress)), found, nil},
		"with the empty times of Helm 3": {
			zipped(`{"info":{"deleted":""},"hooks":[{"last_run":{"started_at":"","completed_at":"","phase":""},"manifest":` +
				string(kube.JSON(ingress)) + `}]}`), found, nil,
		},
		"a list": {
			zipped(record("kind: List\nitems:\n- " + strings.ReplaceAll(ingress, "\n", "\n  "))), found, nil,
		},
		"a kind without a namespace": {
			zipped(record("{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: p}}")),
			"policy/v1beta1 PodSecurityPolicy p by release shop/site", nil,
		},
		"a text that quotes a manifest": {
			zipped(record("kind: ConfigMap\ndata:\n  a: |\n    ---\n    apiVersion: batch/v1beta1\n")), "", nil,
		},
		"one broken manifest": {zipped(record("a: [beta hunter2\n---\n" + ingress)), found, errBadManifest},
		"not base64":          {"hunter2!", "", helm.ErrNotARecord},
		"not JSON":            {zipped("hunter2"), "", helm.ErrNotARecord},
		"cut short":           {zipped(record(ingress))[:24], "", helm.ErrNotARecord},
		"empty":               {"", "", helm.ErrNotARecord},
	} {
		t.Run(name, func(t *testing.T) {
			reading := readRecord(types.NamespacedName{Namespace: "shop", Name: "site"}, test.encoded, configMapStorage, nil)
			Check(t, Equal(describe(reading.Uses), test.want))
			if test.err == nil {
				Check(t, Equal(reading.Gaps, "[]"))
			} else {
				Check(t, Equal(reading.Gaps, "[release shop/site could not be read: "+test.err.Error()+"]"))
			}
		})
	}
}

func TestTheMetricGivesOnlyWhatIsToBeRemoved(t *testing.T) {
	requested, err := parseRequested(strings.NewReader(`# TYPE apiserver_requested_deprecated_apis gauge
apiserver_request_total{group="batch",removed_release="1.25",resource="jobs",version="v1"} 1
apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="batch",removed_release="1.25",resource="cronjobs",subresource="",version="v1beta1"} 1
`))
	Check(t, err)
	cronJobs := schema.GroupVersionResource{Group: "batch", Version: "v1beta1", Resource: "cronjobs"}
	want := requestedAPI{resource: cronJobs, removedIn: 25}
	if len(requested) != 1 || requested[0] != want {
		t.Errorf("got %v, want only %v", requested, want)
	}
}

func TestAMemberIsJudgedByWhatMattersForTheTarget(t *testing.T) {
	cronJob := Use{API: schema.FromAPIVersionAndKind("batch/v1beta1", "CronJob"), RemovedIn: 25, Evidence: InBundle}
	hint := Use{API: cronJob.API, RemovedIn: 25, Evidence: Requested}
	read := func(name string, reading *Reading) MemberReading {
		return MemberReading{Member: &fleet.Member{Name: name, Version: "v1.24.3"}, Reading: reading}
	}
	survey := NewSurvey([]MemberReading{
		read("blocked", &Reading{Uses: []Use{cronJob, cronJob}}),
		read("both", &Reading{Uses: []Use{cronJob}, Gaps: []Gap{{Subject: "all"}}}),
		read("hinted", &Reading{Uses: []Use{hint}, Gaps: []Gap{{Subject: "metrics", IsHint: true}}}),
		read("partial", &Reading{Gaps: []Gap{{Subject: "autoscalers", MattersFrom: 26}}}),
		read("slow", nil),
	})
	for target, want := range map[Version]string{
		24: "[] [both] [blocked hinted partial] [slow]",
		25: "[blocked both] [] [hinted partial] [slow]",
		26: "[blocked both] [partial] [hinted] [slow]",
	} {
		judged := survey.Assess(target)
		Check(t, Equal(fmt.Sprint(judged.Blocked, judged.Unknown, judged.Ready, judged.Pending), want))
		Check(t, Equal(judged.Notices, "[]"))
	}
	Check(t, Equal(survey.Assess(25).Findings[0].Members, "[blocked both]"))
	Check(t, Equal(survey.Done, "false"))
	Check(t, Equal(survey.NextVersion(), "1.25"))
	Check(t, Contains(survey.Assess(3).Notices, "already runs a later version than 1.3"))
	Check(t, Contains(survey.Assess(99).Notices, "1.99 may have more"))
}

func TestWhenAMemberIsReadAgain(t *testing.T) {
	last := &attempt{member: &fleet.Member{State: fleet.Ready, Server: "https://a", Epoch: 1}}
	for name, test := range map[string]struct {
		member fleet.Member
		want   bool
	}{
		"nothing has changed":     {fleet.Member{State: fleet.Ready, Server: "https://a", Epoch: 1}, false},
		"it has failed":           {fleet.Member{State: fleet.Unreachable, Server: "https://a", Epoch: 1}, false},
		"it has reconnected":      {fleet.Member{State: fleet.Ready, Server: "https://a", Epoch: 2}, true},
		"another server, down":    {fleet.Member{State: fleet.Unreachable, Server: "https://b"}, true},
		"another server, dialled": {fleet.Member{State: fleet.Connecting, Server: "https://b"}, false},
	} {
		if got := needsAttempt(&test.member, last); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
