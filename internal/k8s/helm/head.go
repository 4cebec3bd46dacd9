package helm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Selector matches the Secrets, or ConfigMaps, of all records.
const Selector = "owner=helm"

// Head is what the metadata of a record's Secret says about one revision. It can be listed without reading the record.
type Head struct {
	Release  ID
	Revision int
	Status   Status
	// Written is when the Secret was last written, by the server's clock.
	Written time.Time
	// Controller names the controller that keeps the release, if the Secret shows one.
	Controller string
	Metadata   metav1.ObjectMeta
}

// controllersByManager names those that keep releases, by a part of their field manager's name.
var controllersByManager = []struct{ manager, name string }{
	{"helm-controller", "Flux"},
	{"fleetagent", "Rancher Fleet"},
	{"provider-helm", "Crossplane"},
	{"crossplane", "Crossplane"},
	{"helm-operator", "a Helm operator"},
	{"addon-controller", "Sveltos"},
}

// HeadOf returns the head of a Secret or ConfigMap that Selector matches.
func HeadOf(metadata metav1.ObjectMeta) Head {
	revision, _ := strconv.Atoi(metadata.Labels["version"]) // one without a number counts as the oldest
	head := Head{
		Release:  ID{Namespace: metadata.Namespace, Name: metadata.Labels["name"]},
		Revision: revision,
		Status:   Status(metadata.Labels["status"]),
		Written:  metadata.CreationTimestamp.Time,
		Metadata: metadata,
	}
	for _, entry := range metadata.ManagedFields {
		if entry.Time != nil && entry.Time.After(head.Written) {
			head.Written = entry.Time.Time
		}
		for _, controller := range controllersByManager {
			if strings.Contains(entry.Manager, controller.manager) {
				head.Controller = controller.name
			}
		}
	}
	if owners := metadata.OwnerReferences; len(owners) > 0 {
		head.Controller = cmp.Or(head.Controller, "the controller of "+owners[0].Kind+" "+owners[0].Name)
	}
	head.Metadata.ManagedFields = nil
	return head
}

// IsUnderWay reports whether a process has begun to write the revision, and has not said how that has ended.
func (h Head) IsUnderWay() bool { return h.Status.IsPending() || h.Status == Uninstalling }

// Heads are those of one release, the oldest first.
type Heads []Head

// sortHeads sorts the heads of one release by revision.
func sortHeads(heads []Head) Heads {
	return slices.SortedFunc(slices.Values(heads), func(a, b Head) int { return cmp.Compare(a.Revision, b.Revision) })
}

// HeadsOf returns the sorted heads of one release's Secrets.
func HeadsOf(secrets []metav1.PartialObjectMetadata) Heads {
	var heads []Head
	for _, secret := range secrets {
		heads = append(heads, HeadOf(secret.ObjectMeta))
	}
	return sortHeads(heads)
}

// Last returns the newest, or the zero Head.
func (h Heads) Last() Head {
	if len(h) == 0 {
		return Head{}
	}
	return h[len(h)-1]
}

// IsInstalled reports whether there is a record, and the release has not been uninstalled.
func (h Heads) IsInstalled() bool { return len(h) > 0 && h.Last().Status != Uninstalled }

// Current returns the newest revision that was deployed successfully, unless the release has been uninstalled since. It
// returns the zero Head if there is none.
func (h Heads) Current() Head {
	var superseded Head
	for _, head := range slices.Backward(h) {
		switch {
		case head.Status == Deployed:
			return head
		case head.Status == Uninstalled || head.Status == Uninstalling:
			return superseded
		case head.Status == Superseded && superseded.Revision == 0:
			superseded = head
		}
	}
	return superseded
}

// With returns the heads with a newer state of one revision, or with a new revision.
func (h Heads) With(head Head) Heads {
	others := slices.DeleteFunc(slices.Clone(h), func(other Head) bool { return other.Revision == head.Revision })
	return sortHeads(append(others, head))
}

// Of returns the head of a revision.
func (h Heads) Of(revision int) (head Head, found bool) {
	i := slices.IndexFunc(h, func(head Head) bool { return head.Revision == revision })
	if i < 0 {
		return Head{}, false
	}
	return h[i], true
}
