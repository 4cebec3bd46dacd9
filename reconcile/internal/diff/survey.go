package diff

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

const (
	// surveyLifetime is how long a live plan goes by one survey. A run always makes its own.
	surveyLifetime = 30 * time.Second
	// extensionAttempts is how often a kind is listed that the server fails to list, if an
	// aggregated API or a conversion webhook may serve it. Those may be down for long.
	extensionAttempts = 3
)

// Survey lists the objects of one member, to find what a delete takes along. It lists each
// namespace once, and only when it is asked about it. Its methods are safe from many goroutines.
type Survey struct {
	client  kube.Client
	catalog *discovery.Catalog
	started time.Time

	mu     sync.Mutex
	scopes map[string]*scope

	volumesMu sync.Mutex
	// volumes are those that are deleted with their claim, by the claim's UID. It is nil until they are listed.
	volumes map[types.UID]*surveyed
}

// NewSurvey sends no request until it is asked for objects.
func NewSurvey(client kube.Client, catalog *discovery.Catalog) *Survey {
	return &Survey{client: client, catalog: catalog, started: time.Now(), scopes: map[string]*scope{}}
}

// surveyed is what the metadata of one object says.
type surveyed struct {
	object.Address
	uid           types.UID
	owners        []metav1.OwnerReference
	terminating   bool
	hasFinalizers bool
	marks         deletionMarks
	// bundle names the one that has applied the object, and recordOf the one that keeps a record in it.
	bundle, recordOf string
	// tokenOf names the ServiceAccount that a token Secret is for.
	tokenOf string
}

func newSurveyed(kind discovery.Kind, metadata *metav1.ObjectMeta) *surveyed {
	key := object.Key{Group: kind.Group, Kind: kind.Kind, Namespace: metadata.Namespace, Name: metadata.Name}
	found := &surveyed{
		Address:       object.Address{Key: key, Resource: kind.Resource},
		uid:           metadata.UID,
		owners:        metadata.OwnerReferences,
		terminating:   metadata.DeletionTimestamp != nil,
		hasFinalizers: len(metadata.Finalizers) > 0,
		marks:         deletionMarksOf(metadata),
		tokenOf:       metadata.Annotations[corev1.ServiceAccountNameKey],
	}
	isOurs := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == object.FieldManager }
	if slices.ContainsFunc(metadata.ManagedFields, isOurs) { // controllers copy the label
		found.bundle = metadata.Labels[object.BundleLabel]
	}
	if metadata.Labels[object.StateLabel] != "" {
		found.recordOf = metadata.Labels[object.OfLabel]
	}
	return found
}

// scope is all that can be deleted in one namespace, or in the whole cluster.
type scope struct {
	mu     sync.Mutex
	listed bool

	objects []*surveyed
	byUID   map[types.UID]*surveyed
	byOwner map[types.UID][]*surveyed
	// incomplete is true if some kinds could not be listed, and claimsUnknown if claims are among them.
	incomplete, claimsUnknown bool
	// claimsErr is why claims could not be listed, unless that is for want of the right to.
	claimsErr error
}

// in lists a namespace, or with "" the whole cluster.
func (s *Survey) in(ctx context.Context, namespace string) (*scope, error) {
	s.mu.Lock()
	if s.scopes[namespace] == nil {
		s.scopes[namespace] = &scope{}
	}
	found := s.scopes[namespace]
	s.mu.Unlock()

	found.mu.Lock()
	defer found.mu.Unlock()
	if !found.listed {
		s.fill(ctx, found, namespace)
		found.listed = ctx.Err() == nil
	}
	return found, ctx.Err()
}

func (s *Survey) fill(ctx context.Context, found *scope, namespace string) {
	found.objects = nil
	found.byUID = map[types.UID]*surveyed{}
	found.byOwner = map[types.UID][]*surveyed{}
	found.incomplete = len(s.catalog.Failures()) > 0
	var mu sync.Mutex
	async.Each(s.kindsIn(namespace), object.AtOnce, func(kind discovery.Kind) {
		request := kube.Request{Path: kube.Path(kind.Resource, namespace, ""), Accept: kube.MetadataList}
		client := s.client
		if strings.Contains(kind.Group, ".") {
			client.ServerErrorAttempts = extensionAttempts
		}
		err := kube.EachListed(ctx, client, request, func(item *metav1.PartialObjectMetadata) {
			listed := newSurveyed(kind, &item.ObjectMeta)
			mu.Lock()
			defer mu.Unlock()
			found.objects = append(found.objects, listed)
			found.byUID[listed.uid] = listed
			for _, owner := range listed.owners {
				found.byOwner[owner.UID] = append(found.byOwner[owner.UID], listed)
			}
		})
		mu.Lock()
		defer mu.Unlock()
		isGone := apierrors.IsNotFound(err) // as after the delete of its CRD
		hasFailed := err != nil && !isGone
		found.incomplete = found.incomplete || hasFailed
		if kind.GroupKind() == object.ClaimKind {
			found.claimsUnknown = err != nil
			found.claimsErr = ignoreForbidden(err)
		}
	})
}

// kindsIn returns the kinds that the garbage collector deletes in a scope, other than events.
func (s *Survey) kindsIn(namespace string) []discovery.Kind {
	return slices.DeleteFunc(slices.Clone(s.catalog.Kinds()), func(kind discovery.Kind) bool {
		isPreferred := s.catalog.Versions(kind.GroupKind())[0].Version == kind.Version
		inScope := kind.Namespaced || namespace == ""
		return !isPreferred || !inScope || !kind.Can("list") || !kind.Can("delete") || kind.Kind == "Event"
	})
}

// volumeOf returns the volume that is deleted with a claim. It is nil if there is none, or if volumes cannot be listed.
func (s *Survey) volumeOf(ctx context.Context, claim types.UID) *surveyed {
	s.volumesMu.Lock()
	defer s.volumesMu.Unlock()
	if s.volumes != nil {
		return s.volumes[claim]
	}
	kind := discovery.Kind{GroupVersionKind: object.VolumeKind.WithVersion("v1"), Resource: kube.Core("persistentvolumes")}
	volumes := map[types.UID]*surveyed{}
	request := kube.Request{Path: kube.Path(kind.Resource, "", "")}
	err := kube.EachListed(ctx, s.client, request, func(volume *corev1.PersistentVolume) {
		if volume.Spec.ClaimRef != nil && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
			volumes[volume.Spec.ClaimRef.UID] = newSurveyed(kind, &volume.ObjectMeta)
		}
	})
	if ignoreForbidden(err) == nil { // the claim needs consent in any case
		s.volumes = volumes
	}
	return volumes[claim]
}

// isUsableFor reports whether a later plan may go by the survey, which may be nil.
func (s *Survey) isUsableFor(catalog *discovery.Catalog) bool {
	return s != nil && s.catalog == catalog && time.Since(s.started) < surveyLifetime
}

func ignoreForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
