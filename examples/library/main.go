// Command library plans and applies a folder of manifests on every cluster, with no UI.
// It never scales a workload down, whatever the manifests say.
//
//	go run ./examples/library [-kubeconfig FILE] [-yes] FOLDER
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/manifest"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "default $KUBECONFIG, then ~/.kube/config")
	yes := flag.Bool("yes", false, "write the changes; without it they are only listed")
	flag.Parse()
	if err := run(filepath.SplitList(*kubeconfig), flag.Args(), *yes); err != nil {
		log.Fatal(err)
	}
}

func run(kubeconfigs, paths []string, yes bool) error {
	// An interrupt does not end the fleet, as a run needs it to finish its records.
	members, err := fleet.Open(context.Background(), fleet.Options{Kubeconfigs: kubeconfigs})
	if err != nil {
		return err
	}
	defer members.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	engine := reconcile.New(members, reconcile.Options{Transition: neverScaleDown})
	bundle := reconcile.Bundle{Manifests: manifest.Source{Paths: paths}}
	plan, err := engine.Plan(ctx, reconcile.Spec{Bundles: []reconcile.Bundle{bundle}})
	if err != nil {
		return err
	}
	for _, change := range plan.Changes {
		fmt.Printf("%s %s on %q\n", change.Action, change.Ref, change.Members)
	}
	for _, problem := range plan.Errors {
		fmt.Printf("error: %q\n", problem)
	}
	if !yes {
		return nil
	}
	applying, err := engine.Apply(ctx, reconcile.Approval{Plan: plan, Changes: plan.Changes, OnResult: printResult})
	if err != nil {
		return err
	}
	outcome := applying.Wait()
	if !outcome.Succeeded() {
		return errors.New("not everything was done")
	}
	return nil
}

func printResult(result reconcile.Result) {
	fmt.Printf("%s: %s %s: %s\n", result.Member, result.Action, result.Ref, result.Outcome)
}

// neverScaleDown keeps the live number of replicas where the manifest asks for fewer.
// The engine calls it while planning, so the diff shows what it decided.
func neverScaleDown(_ *fleet.Member, live, desired *unstructured.Unstructured) (skip bool, err error) {
	liveReplicas, liveIsSet, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	desiredReplicas, desiredIsSet, _ := unstructured.NestedInt64(desired.Object, "spec", "replicas")
	if liveIsSet && desiredIsSet && desiredReplicas < liveReplicas {
		return false, unstructured.SetNestedField(desired.Object, liveReplicas, "spec", "replicas")
	}
	return false, nil
}
