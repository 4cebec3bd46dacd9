package demofleet

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/kube"
)

// replicaCounts are what the status of a Deployment or a ReplicaSet says of its pods.
type replicaCounts struct{ all, ready int32 }

func countReplicas(pods []*pod) replicaCounts {
	counts := replicaCounts{all: int32(len(pods))}
	for _, p := range pods {
		if p.state == running {
			counts.ready++
		}
	}
	return counts
}

// replicaSet is one that a deploymentController has created.
type replicaSet struct {
	appsv1.ReplicaSet
	reported replicaCounts
}

// deploymentController rolls one Deployment out as Kubernetes would: an old pod goes only when a new one is ready.
type deploymentController struct {
	member          *member
	namespace, name string
	// replicaSets are by the hash of their templates.
	replicaSets map[string]*replicaSet
	// pods has the oldest first.
	pods []*pod
}

func newDeploymentController(on *member, namespace, name string) *deploymentController {
	return &deploymentController{member: on, namespace: namespace, name: name, replicaSets: map[string]*replicaSet{}}
}

func (c *deploymentController) path(resource, name string) string {
	return kube.Path(appsv1.SchemeGroupVersion.WithResource(resource), c.namespace, name)
}

// forgetDeletedPods lets go of the pods that someone else has deleted, so that they are replaced.
func (c *deploymentController) forgetDeletedPods(exists map[types.UID]bool) {
	for _, p := range slices.Clone(c.pods) {
		if !exists[p.UID] {
			c.forget(p)
		}
	}
}

func (c *deploymentController) forget(gone *pod) {
	gone.stop()
	c.pods = slices.DeleteFunc(c.pods, func(p *pod) bool { return p == gone })
}

// advance takes the rollout one step further, and reports whether the Deployment's status has changed.
func (c *deploymentController) advance(ctx context.Context, d *appsv1.Deployment, maxNewPods int) bool {
	newest, err := c.ensureReplicaSet(ctx, d)
	if err != nil {
		return false
	}
	for _, p := range c.pods {
		p.work(ctx)
	}
	desired := int(*d.Spec.Replicas)
	for range max(maxNewPods, min(desired/4, 10)) { // a large Deployment takes larger steps
		if c.needsPod(newest, desired) {
			c.addPod(ctx, newest)
		}
	}
	for _, p := range c.surplusPods(newest, desired) {
		if err := c.member.delete(ctx, p.path()); err == nil {
			c.forget(p)
		}
	}
	for _, set := range c.replicaSets {
		c.reportReplicaSet(ctx, set)
	}
	return c.reportDeployment(ctx, d, newest)
}

// ensureReplicaSet returns the one of the Deployment's template. Any change to that, such as a restart's, makes a new one.
func (c *deploymentController) ensureReplicaSet(ctx context.Context, d *appsv1.Deployment) (*replicaSet, error) {
	hash := fmt.Sprintf("%.5x", sha256.Sum256(kube.JSON(d.Spec.Template)))
	if known := c.replicaSets[hash]; known != nil {
		return known, nil
	}
	hashLabel := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	set := &replicaSet{}
	set.Spec = appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector.DeepCopy(), Template: d.Spec.Template}
	set.Spec.Selector.MatchLabels = labels.Merge(d.Spec.Selector.MatchLabels, hashLabel)
	set.Spec.Template.Labels = labels.Merge(d.Spec.Template.Labels, hashLabel)
	set.ObjectMeta = metav1.ObjectMeta{
		Namespace:       c.namespace,
		Name:            c.name + "-" + hash,
		Labels:          set.Spec.Template.Labels,
		OwnerReferences: controlledBy(d, "Deployment"),
	}
	uid, err := c.member.create(ctx, c.path("replicasets", ""), set.ReplicaSet)
	if err != nil {
		return nil, err
	}
	set.UID = uid
	c.replicaSets[hash] = set
	return set, nil
}

func controlledBy(owner metav1.Object, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
}

func (c *deploymentController) podsOf(set *replicaSet) []*pod {
	return slices.DeleteFunc(slices.Clone(c.pods), func(p *pod) bool { return !metav1.IsControlledBy(p, set) })
}

// needsPod is false while a new pod is not ready and old ones still serve, which stalls a rollout.
func (c *deploymentController) needsPod(newest *replicaSet, desired int) bool {
	updated := countReplicas(c.podsOf(newest))
	isStalled := updated.ready < updated.all && len(c.pods) > int(updated.all)
	return int(updated.all) < desired && !isStalled
}

func (c *deploymentController) addPod(ctx context.Context, set *replicaSet) {
	kubelet := c.member.kubelets[len(c.podsOf(set))%len(c.member.kubelets)]
	if added, err := startPod(ctx, c.member, kubelet, &set.ReplicaSet); err == nil {
		c.pods = append(c.pods, added)
	}
}

// surplusPods are the new pods beyond the desired number, and the old ones that ready new ones have replaced.
func (c *deploymentController) surplusPods(newest *replicaSet, desired int) []*pod {
	updated := c.podsOf(newest)
	old := slices.DeleteFunc(slices.Clone(c.pods), func(p *pod) bool { return metav1.IsControlledBy(p, newest) })
	stillNeeded := max(0, desired-int(countReplicas(updated).ready))
	return slices.Concat(updated[min(desired, len(updated)):], old[min(stillNeeded, len(old)):])
}

func (c *deploymentController) reportReplicaSet(ctx context.Context, set *replicaSet) {
	counts := countReplicas(c.podsOf(set))
	if counts == set.reported {
		return
	}
	path := c.path("replicasets", set.Name)
	if counts.all != *set.Spec.Replicas {
		set.Spec.Replicas = &counts.all
		_ = c.member.merge(ctx, path, map[string]any{"spec": map[string]any{"replicas": counts.all}})
	}
	status := map[string]any{"replicas": counts.all, "readyReplicas": counts.ready, "availableReplicas": counts.ready}
	if err := c.member.merge(ctx, path+"/status", map[string]any{"status": status}); err == nil {
		set.reported = counts
	}
}

func (c *deploymentController) reportDeployment(ctx context.Context, d *appsv1.Deployment, newest *replicaSet) (hasChanged bool) {
	counts := countReplicas(c.pods)
	updated := int32(len(c.podsOf(newest)))
	reported := replicaCounts{all: d.Status.Replicas, ready: d.Status.ReadyReplicas}
	if d.Status.ObservedGeneration == d.Generation && counts == reported && d.Status.UpdatedReplicas == updated {
		return false
	}
	err := c.member.merge(ctx, c.path("deployments", c.name)+"/status", map[string]any{"status": map[string]any{
		"observedGeneration": d.Generation,
		"replicas":           counts.all,
		"updatedReplicas":    updated,
		"readyReplicas":      counts.ready,
		"availableReplicas":  counts.ready,
	}})
	return err == nil
}

// deleteAll does what the garbage collector would once the Deployment is gone.
func (c *deploymentController) deleteAll(ctx context.Context) {
	for _, p := range c.pods {
		p.stop()
		_ = c.member.delete(ctx, p.path())
	}
	for _, set := range c.replicaSets {
		_ = c.member.delete(ctx, c.path("replicasets", set.Name))
	}
}
