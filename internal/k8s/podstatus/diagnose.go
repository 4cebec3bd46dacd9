package podstatus

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
)

const (
	// maxSelectorsPerNamespace is the most workloads of a namespace whose pods are listed separately. More
	// share one list of all its pods.
	maxSelectorsPerNamespace = 4
	listsAtOnce              = 4
	maxKindsOfTrouble        = 3
)

// Diagnose returns the trouble of each workload's pods. Where it cannot read them it finds none, and returns an error too.
func Diagnose(ctx context.Context, client kube.Client, workloads []*Workload) (map[*Workload]Trouble, error) {
	client.Attempts = 1 // pods only explain, and callers ask again
	byNamespace := map[string][]*Workload{}
	for _, workload := range workloads {
		byNamespace[workload.namespace] = append(byNamespace[workload.namespace], workload)
	}
	var searches []*search
	for _, together := range byNamespace {
		if len(together) > maxSelectorsPerNamespace {
			searches = append(searches, &search{client: client, workloads: together})
			continue
		}
		for _, workload := range together {
			searches = append(searches, &search{client: client, workloads: []*Workload{workload}})
		}
	}
	async.Each(searches, listsAtOnce, func(s *search) { s.err = s.run(ctx) })
	troubles := map[*Workload]Trouble{}
	var errs []error
	for _, s := range searches {
		maps.Copy(troubles, s.troubles)
		errs = append(errs, s.err)
	}
	return troubles, errors.Join(errs...)
}

// search is one list of pods, for some workloads of one namespace.
type search struct {
	client    kube.Client
	workloads []*Workload
	owners    *Owners

	troubles map[*Workload]Trouble
	err      error
}

// troubledPod is a pod with what is wrong with it.
type troubledPod struct {
	*corev1.Pod
	Trouble
}

func (s *search) run(ctx context.Context) error {
	pods, err := s.listTroubledPods(ctx)
	if err != nil {
		return err
	}
	s.owners = NewOwners(s.client)
	s.troubles = map[*Workload]Trouble{}
	for _, workload := range s.workloads {
		var troubles []Trouble
		for _, pod := range pods {
			if trouble := s.troubleFor(ctx, workload, pod); trouble.Summary != "" {
				troubles = append(troubles, trouble)
			}
		}
		s.troubles[workload] = summarise(troubles)
	}
	return nil
}

// listTroubledPods is answered from the server's cache, and measures ages by the server's clock.
func (s *search) listTroubledPods(ctx context.Context) ([]troubledPod, error) {
	query := url.Values{"resourceVersion": {"0"}, "fieldSelector": {"status.phase!=Succeeded"}}
	if len(s.workloads) == 1 {
		query.Set("labelSelector", s.workloads[0].selector.String())
	}
	path := kube.Path(kube.Core("pods"), s.workloads[0].namespace, "")
	response, err := s.client.Do(ctx, kube.Request{Path: path, Query: query})
	if err != nil {
		return nil, err
	}
	var page kube.Page[*corev1.Pod]
	if err := utiljson.Unmarshal(response.Body, &page); err != nil {
		return nil, err
	}
	now, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	var pods []troubledPod
	for _, pod := range slices.DeleteFunc(page.Items, func(pod *corev1.Pod) bool { return pod == nil }) {
		if trouble := troubleOf(pod, now); trouble.Summary != "" {
			trouble.Detail = hide(sensitiveValuesOf(pod), trouble.Detail)
			pods = append(pods, troubledPod{Pod: pod, Trouble: trouble})
		}
	}
	return pods, nil
}

// troubleFor returns what a pod's trouble means for a workload. Only a pod of the newest template can fail a rollout, since
// the others are being replaced.
func (s *search) troubleFor(ctx context.Context, workload *Workload, pod troubledPod) Trouble {
	isReplacedByController := pod.Status.Phase == corev1.PodFailed && !workload.isJob
	if isReplacedByController || !workload.selector.Matches(labels.Set(pod.Labels)) {
		return Trouble{}
	}
	trouble := pod.Trouble
	related := s.owners.relationOf(ctx, workload, pod.Pod)
	if related == unrelated {
		return Trouble{}
	}
	isRetriedByJob := workload.isJob && trouble.hasRun
	if related != newest || workload.statusIsOutdated || isRetriedByJob {
		trouble.Severity = Transient
	}
	if related == old {
		trouble.Summary = "of an older revision " + trouble.Summary
	}
	if related == old && workload.awaitsOldPods {
		trouble.Detail = printable.Join("; ", trouble.Detail, "the update waits until pod "+pod.Name+" is ready or is deleted")
	}
	return trouble
}

// summarise counts pods by their trouble, the worst first.
func summarise(troubles []Trouble) Trouble {
	if len(troubles) == 0 {
		return Trouble{}
	}
	slices.SortFunc(troubles, func(a, b Trouble) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.Summary, b.Summary), cmp.Compare(a.Detail, b.Detail))
	})
	counts := map[string]int{}
	var summaries []string
	for _, trouble := range troubles {
		if counts[trouble.Summary] == 0 {
			summaries = append(summaries, trouble.Summary)
		}
		counts[trouble.Summary]++
	}
	for i, summary := range summaries {
		summaries[i] = printable.Count(counts[summary], "pod") + " " + summary
	}
	worst := troubles[0]
	worst.Summary = printable.FirstFew(summaries, maxKindsOfTrouble)
	return worst
}
