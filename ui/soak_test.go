//go:build soak

package ui

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// TestSoak uses the dashboard for as long as $SOAK says, while its clusters restart, freeze and rotate their credentials.
// Neither its goroutines nor its heap may grow, and at the end it must show what a fresh plan does.
func TestSoak(t *testing.T) {
	duration, err := time.ParseDuration(os.Getenv("SOAK"))
	Check(t, err)
	s := newSoak(t)
	var goroutines, heaps []int
	for end := time.Now().Add(duration); time.Now().Before(end); {
		for range 8 {
			s.doRandomStep()
			s.runFor(time.Second)
		}
		s.settle()
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		goroutines = append(goroutines, runtime.NumGoroutine())
		heaps = append(heaps, int(memory.HeapAlloc>>10))
	}
	t.Logf("%d runs\ngoroutines: %v\nheap in KiB: %v", len(s.runIDs), goroutines, heaps)
	checkNoGrowth(t, "goroutines", goroutines)
	checkNoGrowth(t, "heap", heaps)

	// No refresh here: the screen has to have kept up by itself.
	s.editManifests()
	s.rotateCredentials("us")
	s.requireSameAsFreshPlan()
}

// checkNoGrowth fails if every sample of the last quarter is more than 25% above those of the first.
func checkNoGrowth(t *testing.T, name string, samples []int) {
	quarter := max(1, len(samples)/4)
	early := slices.Max(samples[:quarter])
	late := slices.Min(samples[len(samples)-quarter:])
	if late > early*5/4 {
		t.Errorf("%s: at most %d in the first quarter, and at least %d in the last", name, early, late)
	}
}

// soak is a dashboard on two clusters, with the means to disturb them.
type soak struct {
	*driver
	random   *rand.Rand
	box      *sandbox.Sandbox
	clusters []Cluster
	links    []*sandbox.Link
	config   *api.Config
	options  fleet.Options
	runIDs   map[string]bool
}

func newSoak(t *testing.T) *soak {
	s := &soak{
		random:   rand.New(rand.NewPCG(20, 20)),
		box:      Sandbox(t),
		clusters: []Cluster{Get(t, "eu"), Get(t, "us")},
		options:  fleet.Options{Kubeconfigs: []string{Kubeconfig(t)}, Timeout: 3 * time.Second},
		runIDs:   map[string]bool{},
	}
	var contexts []sandbox.Context
	for _, cluster := range s.clusters {
		link := cluster.Link(20 * time.Millisecond)
		s.links = append(s.links, link)
		contexts = append(contexts, sandbox.Context{Name: cluster.Name, Address: link.Address})
	}
	s.config = s.box.Config(contexts...)
	Check(t, s.writeNewCertificate("eu"))
	s.driver = newDriver(t, s.options, NewSpace(s.clusters...))
	s.send(tea.WindowSizeMsg{Width: 160, Height: 80})
	return s
}

func (s *soak) doRandomStep() {
	i := s.random.IntN(len(s.clusters))
	switch s.random.IntN(8) {
	case 0:
		if !s.state.Running() { // or the restart would outlast the round
			s.clusters[i].Stop()
			s.runFor(time.Second)
			Check(s.t, s.clusters[i].Start(s.t.Context()))
		}
	case 1:
		s.links[i].Freeze()
		s.runFor(7 * time.Second)
		s.links[i].Restore()
	case 2:
		s.rotateCredentials(s.clusters[i].Name)
	case 3:
		s.press("4", "enter", "enter", "5", "2", "m")
	case 4, 5:
		s.editManifests()
	default:
		s.press("3", "A", "y")
		if s.state.Run != nil {
			s.runIDs[s.state.Progress.Run] = true
		}
	}
}

// settle brings the dashboard into the state in which each sample is taken.
func (s *soak) settle() {
	s.editManifests()
	s.press("esc", "1", "r")
	Eventually(s.t, func() error {
		s.runFor(2 * time.Second)
		return Equal(fmt.Sprint(s.state.Running(), s.state.Plan.Settled, s.state.Plan.Errors), "false true []")
	})
}

func (s *soak) rotateCredentials(cluster string) { Check(s.t, s.writeNewCertificate(cluster)) }

// writeNewCertificate gives a cluster's user a new client certificate, and writes the kubeconfig.
func (s *soak) writeNewCertificate(cluster string) error {
	certificate, key, err := s.box.AdminCertificate("soak", 30*24*time.Hour)
	if err != nil {
		return err
	}
	s.config.AuthInfos[cluster] = &api.AuthInfo{ClientCertificateData: certificate, ClientKeyData: key}
	return clientcmd.WriteToFile(*s.config, s.options.Kubeconfigs[0])
}

// editManifests saves a Deployment, a Secret and 20 of 30 ConfigMaps, all with random values.
func (s *soak) editManifests() {
	manifests := []string{
		Deployment("web", fmt.Sprint("web:", s.random.IntN(5))),
		Secret("s", fmt.Sprintf("k: v%d", s.random.IntN(5))),
	}
	for _, i := range s.random.Perm(30)[:20] {
		manifests = append(manifests, ConfigMap(fmt.Sprint("c", i), fmt.Sprint(s.random.IntN(2))))
	}
	s.saveManifests(manifests...)
}

// press sends each key after a pause, as a person would.
func (s *soak) press(keys ...string) {
	for _, key := range keys {
		s.runFor(50 * time.Millisecond)
		s.send(keyPress(key))
	}
}

// requireSameAsFreshPlan waits until the Changes view shows the plan that a new engine makes.
func (s *soak) requireSameAsFreshPlan() {
	members, err := fleet.Open(s.t.Context(), s.options)
	Check(s.t, err)
	defer members.Close()
	fresh, err := reconcile.New(members, reconcile.Options{}).Plan(s.t.Context(), s.spec)
	Check(s.t, err)
	want := []string{fmt.Sprintf("[3 Changes %d]", len(fresh.Changes))}
	for _, c := range fresh.Changes {
		want = append(want, report.Mark(c.Action)+" "+c.String())
	}
	s.press("3")
	s.waitFor(want...)
	isSame := func(a, b *reconcile.Change) bool { return a.ID == b.ID && slices.Equal(a.Members, b.Members) }
	Eventually(s.t, func() error {
		s.runFor(100 * time.Millisecond)
		return Equal(slices.EqualFunc(s.state.Plan.Changes, fresh.Changes, isSame), "true")
	})
}
