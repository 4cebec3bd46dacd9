package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/filewatch"
	"fleetdeck/internal/base/textfile"
)

// kubeconfigs is the source of members that come from files and folders.
type kubeconfigs struct {
	paths    []string // none inside a pod
	stamps   filewatch.Stamps
	lastGood map[string]*kubeconfig
	current  report
}

func openKubeconfigs(paths []string) (*kubeconfigs, error) {
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("kubeconfig %s: %w; give a file or a folder of files", path, textfile.Cause(err))
		}
	}
	if len(paths) == 0 {
		paths = slices.DeleteFunc(filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar)), func(path string) bool { return path == "" })
	}
	if len(paths) == 0 {
		home, _ := os.UserHomeDir() // without a home there is no such file either
		paths = []string{filepath.Join(home, ".kube", "config")}
	}
	if !slices.ContainsFunc(paths, func(path string) bool { _, err := os.Stat(path); return !errors.Is(err, fs.ErrNotExist) }) {
		if !inPod() {
			return nil, fmt.Errorf("no kubeconfig at %s; pass --kubeconfig FILE or set KUBECONFIG", strings.Join(paths, " or "))
		}
		paths = nil
	}
	k := &kubeconfigs{paths: paths}
	k.current, k.lastGood = k.read()
	return k, nil
}

// serviceAccount is where a pod finds its credentials.
var serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount"

func inPod() bool {
	_, err := os.Stat(filepath.Join(serviceAccount, "token"))
	return err == nil && os.Getenv("KUBERNETES_SERVICE_HOST") != ""
}

func (k *kubeconfigs) ownCluster() candidate {
	server := "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT"), "443"))
	return candidate{name: "in-cluster", context: "in-cluster", source: serviceAccount, settings: newSettings(
		&api.Cluster{Server: server, CertificateAuthority: filepath.Join(serviceAccount, "ca.crt")},
		&api.AuthInfo{TokenFile: filepath.Join(serviceAccount, "token")}, k.stamps)}
}

// secondLook is how long a save that takes something away must stand before it
// is believed. Half a kubeconfig often parses.
const secondLook = 400 * time.Millisecond

func (k *kubeconfigs) follow(ctx context.Context, publish func(report)) {
	filewatch.Run(ctx, func() filewatch.Stamps { return k.stamps }, nil, func() {
		next, parsed := k.read()
		for looks := 0; looks < 3 && takesAway(k.current, next) && async.Sleep(ctx, secondLook) && k.stamps.Changed(); looks++ {
			next, parsed = k.read()
		}
		k.current, k.lastGood = next, parsed
		publish(next)
	})
}

func takesAway(old, next report) bool {
	kept := map[string]*settings{}
	for _, c := range next.candidates {
		kept[c.name] = c.settings
	}
	return slices.ContainsFunc(old.candidates, func(c candidate) bool { return kept[c.name] == nil || kept[c.name].digest != c.settings.digest })
}

func (k *kubeconfigs) read() (report, map[string]*kubeconfig) {
	k.stamps = filewatch.Stamps{}
	var r report
	if len(k.paths) == 0 {
		return report{candidates: []candidate{k.ownCluster()}}, nil
	}
	var order []string
	var all []*kubeconfig
	parsed := map[string]*kubeconfig{}
	for _, path := range k.files(&r) {
		config, err := k.readFile(path)
		old := k.lastGood[path]
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil && old != nil:
			config = old
			r.problems = append(r.problems, err.Error()+"; its last good clusters stay")
		case errors.Is(err, errNotKubeconfig) && !slices.Contains(k.paths, path):
			continue // a folder also holds certificates and notes
		case err != nil:
			r.problems = append(r.problems, err.Error())
			continue
		}
		parsed[path], order, all = config, append(order, path), append(all, config)
	}
	for i, path := range order {
		files := slices.Concat([]string{path}, order[:i], order[i+1:])
		for _, name := range slices.Sorted(maps.Keys(parsed[path].contexts)) {
			r.candidates = append(r.candidates, candidate{name: name, context: name, source: path, files: files, settings: parsed[path].settings(name, all, k.stamps)})
		}
	}
	r.candidates = distinguish(r.candidates)
	return r, parsed
}

func (k *kubeconfigs) files(r *report) []string {
	var files []string
	for _, path := range k.paths {
		k.stamps.Add(path)
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			r.problems = append(r.problems, err.Error())
		}
		for _, entry := range entries {
			file := filepath.Join(path, entry.Name())
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && !textfile.Clutter(entry.Name()) {
				files = append(files, file)
			}
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(files, func(path string) bool {
		twice := seen[path]
		seen[path] = true
		return twice
	})
}

func (k *kubeconfigs) readFile(path string) (*kubeconfig, error) {
	k.stamps.Add(path)
	old := k.lastGood[path]
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() && old != nil {
		return old, nil // a pipe is read once
	}
	text, err := textfile.Read(path)
	named := slices.Contains(k.paths, path) || slices.Contains([]string{".yaml", ".yml", ".kubeconfig"}, strings.ToLower(filepath.Ext(path)))
	if !named && old == nil && !errors.Is(err, fs.ErrPermission) && !strings.Contains(string(text), "clusters") && !strings.Contains(string(text), "users") {
		return nil, errNotKubeconfig
	}
	if err != nil {
		return nil, err
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	config, err := parseKubeconfig(path, folder, text)
	if err == nil && old != nil && cutShort(old, config) {
		return nil, fmt.Errorf("%s looks half written: a section that it had is missing", path)
	}
	return config, err
}

// cutShort tells a truncated file from one that was emptied: tools leave "contexts: null" behind.
func cutShort(old, next *kubeconfig) bool {
	if old.sections["contexts"] && !next.sections["contexts"] {
		return true
	}
	for _, context := range next.contexts {
		_, hadCluster := old.clusters[context.value.Cluster]
		_, hadUser := old.users[context.value.AuthInfo]
		if hadCluster && !next.sections["clusters"] || hadUser && !next.sections["users"] {
			return true
		}
	}
	return false
}

// distinguish makes one member of a context that several files repeat, and adds
// the file to the names of different members that share one. No name then
// depends on the order of the files.
func distinguish(candidates []candidate) []candidate {
	byName := map[string][]candidate{}
	for _, c := range candidates {
		if !slices.ContainsFunc(byName[c.name], func(other candidate) bool { return other.settings.digest == c.settings.digest }) {
			byName[c.name] = append(byName[c.name], c)
		}
	}
	var distinct []candidate
	for _, namesakes := range byName {
		for _, c := range namesakes {
			if len(namesakes) > 1 {
				c.name += "@" + filepath.Base(c.source)
				if byName[c.name] != nil || slices.ContainsFunc(namesakes, func(other candidate) bool {
					return other.source != c.source && filepath.Base(other.source) == filepath.Base(c.source)
				}) {
					c.name = c.context + "@" + c.source
				}
			}
			distinct = append(distinct, c)
		}
	}
	return distinct
}
