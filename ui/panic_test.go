package ui

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/dev/tty"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/manifest"
)

// The test starts itself in a pseudo-terminal, with $PANIC_WITH set. That child process is the dashboard.
func TestAPanicInTheEngineGivesTheTerminalBack(t *testing.T) {
	if kubeconfig := os.Getenv("PANIC_WITH"); kubeconfig != "" {
		runDashboardThatPanics(t, kubeconfig)
	}
	kubeconfig := Kubeconfig(t, Get(t, "eu").Context())
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "PANIC_WITH="+kubeconfig)
	terminal, err := tty.Start(cmd, 100, 200)
	Check(t, err)
	defer terminal.Close()
	Eventually(t, func() error { return Contains(terminal.Screen(), "Clusters 1/1") })
	Write(t, filepath.Join(filepath.Dir(kubeconfig), "a.yaml"), Namespace("default"))
	Check(t, Equal(fmt.Sprint(terminal.Wait(), terminal.Restored()), "2 true"))
	Check(t, Contains(terminal.Screen(), "panic: on purpose"))
}

// runDashboardThatPanics watches the folder of the kubeconfig for manifests, and panics when it plans one. It never returns.
func runDashboardThatPanics(t *testing.T, kubeconfig string) {
	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{kubeconfig}, Live: true})
	Check(t, err)
	engine := reconcile.New(members, reconcile.Options{
		Transition: func(*fleet.Member, *unstructured.Unstructured, *unstructured.Unstructured) (bool, error) {
			panic("on purpose")
		},
	})
	bundle := reconcile.Bundle{Manifests: manifest.Source{Paths: []string{filepath.Dir(kubeconfig)}}}
	live := engine.Watch(t.Context(), reconcile.Spec{Bundles: []reconcile.Bundle{bundle}})
	_, err = Run(t.Context(), Options{Fleet: members, Engine: engine, Plan: live})
	t.Fatalf("the dashboard has ended: %v", err)
}
