package reconcile_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile/history"
	"fleetdeck/reconcile/manifest"
)

// commitAll commits all that a folder holds, in a repository that it makes if need be, and returns the commit's hash.
func commitAll(t *testing.T, folder string) string {
	t.Helper()
	git := func(args ...string) string {
		settings := []string{"-C", folder, "-c", "user.name=x", "-c", "user.email=x@example.com"}
		output, err := exec.Command("git", append(settings, args...)...).Output()
		Check(t, err)
		return strings.TrimSpace(string(output))
	}
	git("init", "-q")
	git("add", ".")
	git("commit", "-qm", "x")
	return git("rev-parse", "HEAD")
}

func TestARunNamesTheCommitThatWasRendered(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Journal = history.Journal(t.TempDir())
	folder := r.bundle.Manifests.Paths[0]
	journalledCommit := func(plan shownPlan) string {
		run, err := r.options.Journal.Read(plan.apply().Run)
		Check(t, err)
		return run.Commit
	}

	r.save(ConfigMap("a", "1"))
	first := commitAll(t, folder)
	plan := r.plan()
	r.save(ConfigMap("a", "2"))
	second := commitAll(t, folder)
	Check(t, Contains(string(plan.saved()), `"`+first+`"`))
	Check(t, Equal(journalledCommit(plan), first))

	// An edit that is taken back, or replaced by another commit, has still been rendered.
	plan = r.save(ConfigMap("a", "3")).plan()
	r.save(ConfigMap("a", "4"))
	commitAll(t, folder)
	Check(t, Equal(journalledCommit(plan), second+"-dirty"))

	plan = r.save(ConfigMap("a", "5")).plan()
	committedSince := commitAll(t, folder)
	Check(t, Equal(journalledCommit(plan), committedSince))
}

func TestARunNamesOnlyTheCommitsOfTheBundlesThatItWrites(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Journal = history.Journal(t.TempDir())
	second := r.secondBundle()
	r.saveTo(second, ConfigMap("b", "1")).converge(ConfigMap("a", "1"))
	commitAll(t, second.Manifests.Paths[0])
	r.save(ConfigMap("a", "2"))
	written := commitAll(t, r.bundle.Manifests.Paths[0])
	run, err := r.options.Journal.Read(r.plan().apply().Run)
	Check(t, err)
	Check(t, Equal(run.Commit, written))
}

func TestAnEditOutsideTheBundlesFolderMakesTheCommitDirty(t *testing.T) {
	r := newRig(t, "eu")
	folder := t.TempDir()
	Write(t, filepath.Join(folder, "base/a.yaml"), ConfigMap("a", "1"))
	Write(t, filepath.Join(folder, "base/kustomization.yaml"), "resources: [a.yaml]")
	Write(t, filepath.Join(folder, "shop/kustomization.yaml"), "resources: [../base]")
	r.bundle.Manifests = manifest.Source{Kustomizations: []string{filepath.Join(folder, "shop")}}
	commit := commitAll(t, folder)

	Write(t, filepath.Join(folder, "notes.txt"), "no render reads this")
	Check(t, Contains(string(r.plan().saved()), `"`+commit+`"`))
	Write(t, filepath.Join(folder, "base/a.yaml"), ConfigMap("a", "2"))
	Check(t, Contains(string(r.plan().saved()), `"`+commit+`-dirty"`))
}
