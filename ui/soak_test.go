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

func TestSoak(t *testing.T) {
	duration, err := time.ParseDuration(os.Getenv("SOAK"))
	Check(t, err)
	clusters := []Cluster{Get(t, "eu"), Get(t, "us")}
	space, box := NewSpace(clusters...), Sandbox(t)
	links := []*sandbox.Link{clusters[0].Link(20 * time.Millisecond), clusters[1].Link(20 * time.Millisecond)}
	config := box.Config(sandbox.Context{Name: "eu", Address: links[0].Address}, sandbox.Context{Name: "us", Address: links[1].Address})
	options := fleet.Options{Kubeconfigs: []string{Kubeconfig(t)}, Timeout: 3 * time.Second}
	rotate := func(name string) {
		certificate, key, err := box.AdminCertificate("soak", 30*24*time.Hour)
		Check(t, err)
		config.AuthInfos[name] = &api.AuthInfo{ClientCertificateData: certificate, ClientKeyData: key}
		Check(t, clientcmd.WriteToFile(*config, options.Kubeconfigs[0]))
	}
	rotate("eu")
	d, random := drive(t, options, space), rand.New(rand.NewPCG(20, 20))
	d.send(tea.WindowSizeMsg{Width: 160, Height: 80})
	edit := func() {
		manifests := []string{Deployment("web", fmt.Sprint("web:", random.IntN(5))), Secret("s", fmt.Sprintf("k: v%d", random.IntN(5)))}
		for _, i := range random.Perm(30)[:20] {
			manifests = append(manifests, ConfigMap(fmt.Sprint("c", i), fmt.Sprint(random.IntN(2))))
		}
		d.save(manifests...)
	}
	press := func(keys ...string) {
		for _, key := range keys {
			d.work(50 * time.Millisecond)
			d.send(keyPress(key))
		}
	}
	var goroutines, heaps []int
	runs := map[string]bool{}
	for end := time.Now().Add(duration); time.Now().Before(end); {
		for range 8 {
			switch i := random.IntN(2); random.IntN(8) {
			case 0:
				if !d.state.Running() { // or the restart would outlast the round
					clusters[i].Stop()
					d.work(time.Second)
					Check(t, clusters[i].Start(t.Context()))
				}
			case 1:
				links[i].Freeze()
				d.work(7 * time.Second)
				links[i].Restore()
			case 2:
				rotate(clusters[i].Name)
			case 3:
				press("4", "enter", "enter", "5", "2", "m")
			case 4, 5:
				edit()
			default:
				if press("3", "A", "y"); d.state.Run != nil {
					runs[d.state.Progress.Run] = true
				}
			}
			d.work(time.Second)
		}
		// Each sample is taken in the same state.
		edit()
		press("esc", "1", "r")
		Eventually(t, func() error {
			d.work(2 * time.Second)
			return Equal(fmt.Sprint(d.state.Running(), d.state.Plan.Settled, d.state.Plan.Errors), "false true []")
		})
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		goroutines, heaps = append(goroutines, runtime.NumGoroutine()), append(heaps, int(memory.HeapAlloc>>10))
	}
	t.Logf("%d runs\ngoroutines: %v\nheap in KiB: %v", len(runs), goroutines, heaps)
	for name, samples := range map[string][]int{"goroutines": goroutines, "heap": heaps} {
		quarter := max(1, len(samples)/4)
		if early, late := slices.Max(samples[:quarter]), slices.Min(samples[len(samples)-quarter:]); late > early*5/4 {
			t.Errorf("%s: at most %d in the first quarter, and at least %d in the last", name, early, late)
		}
	}

	// No refresh here: the screen has to have kept up by itself.
	edit()
	rotate("us")
	members, err := fleet.Open(t.Context(), options)
	Check(t, err)
	defer members.Close()
	fresh, err := reconcile.New(members, reconcile.Options{}).Plan(t.Context(), d.spec)
	Check(t, err)
	want := []string{fmt.Sprintf("[3 Changes %d]", len(fresh.Changes))}
	for _, c := range fresh.Changes {
		want = append(want, report.Mark(c.Action)+" "+c.String())
	}
	press("3")
	d.await(want...)
	Eventually(t, func() error {
		d.work(100 * time.Millisecond)
		return Equal(slices.EqualFunc(d.state.Plan.Changes, fresh.Changes, func(a, b *reconcile.Change) bool { return a.ID == b.ID && slices.Equal(a.Members, b.Members) }), "true")
	})
}
