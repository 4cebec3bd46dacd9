package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"fleetdeck/internal/base/async"
)

// collection is one kind in one namespace, or in none.
type collection struct {
	resource  schema.GroupVersionResource
	namespace string
}

// floor is the least that a plan of unchanged objects could do. On all members at once, a bare client connects,
// reads discovery, and then lists the metadata of the objects. It reads no file, and is already running.
type floor struct {
	members     int
	collections []collection
	// objects is how many the lists of each member have to find.
	objects int
}

// measure prints the median time of three runs, and what a member has sent in one. It returns that time.
func (f floor) measure(env *environment) (time.Duration, error) {
	var times []time.Duration
	var received int64
	for range timedRuns {
		before := env.received(f.members)
		started := time.Now()
		if err := f.run(env); err != nil {
			return 0, err
		}
		times = append(times, time.Since(started))
		received = env.received(f.members) - before
	}
	slices.Sort(times)
	median := times[timedRuns/2]
	fmt.Printf("  %-9s %6.2f s, %s\n", "the floor", median.Seconds(), megabytesAMember(received, f.members))
	return median, nil
}

func (f floor) run(env *environment) error {
	var members errgroup.Group
	for i := range f.members {
		kubeconfig := env.writeKubeconfig(timedUser, i, i+1)
		members.Go(func() error { return f.readMember(env.ctx, kubeconfig) })
	}
	return members.Wait()
}

func (f floor) readMember(ctx context.Context, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	config.Dial = new(net.Dialer).DialContext // client-go would otherwise use the connection of the run before
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	defer connection.CloseIdleConnections()
	if err := discover(ctx, config, connection); err != nil {
		return err
	}
	client, err := metadata.NewForConfigAndClient(config, connection)
	if err != nil {
		return err
	}
	var found atomic.Int64
	var lists errgroup.Group
	for _, listed := range f.collections {
		lists.Go(func() error {
			labelled := metav1.ListOptions{LabelSelector: "fleetdeck/bundle"}
			page, err := client.Resource(listed.resource).Namespace(listed.namespace).List(ctx, labelled)
			if err == nil {
				found.Add(int64(len(page.Items)))
			}
			return err
		})
	}
	if err := lists.Wait(); err != nil {
		return err
	}
	if found.Load() != int64(f.objects) {
		return fmt.Errorf("the floor has found %d objects of %d", found.Load(), f.objects)
	}
	return nil
}

// discover downloads both documents of aggregated discovery at once.
func discover(ctx context.Context, config *rest.Config, connection *http.Client) error {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(config, connection)
	if err != nil {
		return err
	}
	download := func(path string) error {
		return client.RESTClient().Get().AbsPath(path).SetHeader("Accept", discovery.AcceptV2).Do(ctx).Error()
	}
	return async.Both(func() error { return download("/api") }, func() error { return download("/apis") })
}
