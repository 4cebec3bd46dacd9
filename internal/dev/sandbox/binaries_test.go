package sandbox_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

// putPrograms makes a folder with an empty executable of each name.
func putPrograms(t *testing.T, folder string, names ...string) string {
	t.Helper()
	for _, name := range names {
		Check(t, os.Chmod(Write(t, filepath.Join(folder, name), ""), 0o700))
	}
	return folder
}

func TestTheControlPlaneComesFromOneSource(t *testing.T) {
	all := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	envtest := []string{"etcd", "kube-apiserver", "kubectl"}
	for _, test := range []struct {
		name   string
		assets []string
		onPath []string
		want   string // a part of each program's path
	}{
		{name: "whole assets", assets: all, onPath: []string{"micromamba"}, want: "/assets/"},
		{name: "assets of envtest, and micromamba", assets: envtest, onPath: []string{"micromamba"}, want: "/kubernetes-server="},
		{name: "assets of envtest alone", assets: envtest, want: "/compiled-"},
	} {
		t.Run(test.name, func(t *testing.T) {
			home := t.TempDir()
			t.Setenv("HOME", home)
			t.Setenv("XDG_CACHE_HOME", home)
			t.Setenv("PATH", putPrograms(t, filepath.Join(home, "path"), test.onPath...))
			t.Setenv("KUBEBUILDER_ASSETS", putPrograms(t, filepath.Join(home, "assets"), test.assets...))
			// The cache is full, so that nothing is fetched or compiled.
			userCache, err := os.UserCacheDir()
			Check(t, err)
			cache := filepath.Join(userCache, "fleetdeck-sandbox")
			for _, name := range all {
				putPrograms(t, filepath.Join(cache, "kubernetes-server="+sandbox.Newest, "bin"), name)
				putPrograms(t, filepath.Join(cache, "compiled-"+sandbox.CompiledVersion+"-"+name, "bin"), name)
			}

			paths, err := sandbox.ControlPlaneBinaries(t.Context(), io.Discard, sandbox.Newest)
			Check(t, err)
			for _, name := range all {
				Check(t, Contains(paths[name], test.want, name))
			}
		})
	}
}
