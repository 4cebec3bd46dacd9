package fleet

import (
	"bytes"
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

const (
	// confirmDelay is how long a save that removes or changes a member must stand
	// before it is believed, since half a kubeconfig often parses.
	confirmDelay = 400 * time.Millisecond
	// maxRereads bounds that wait for a file that keeps changing.
	maxRereads = 3

	inClusterName = "in-cluster"
)

// serviceAccount is the folder in which a pod finds its credentials.
var serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount"

// fileSource reports the candidates in kubeconfig files and folders, or inside a pod that pod's own cluster.
type fileSource struct {
	paths    []string // none inside a pod
	stamps   filewatch.Stamps
	lastGood map[string]*kubeconfig // by path
	current  report
}

// openFileSource reads the paths, or without any those that kubectl would.
func openFileSource(paths []string) (*fileSource, error) {
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("kubeconfig %s: %w; give a file or a folder of files", path, textfile.Cause(err))
		}
	}
	if len(paths) == 0 {
		paths = defaultKubeconfigs()
	}
	if !slices.ContainsFunc(paths, mayExist) {
		if !inPod() {
			return nil, fmt.Errorf("no kubeconfig at %s; pass --kubeconfig FILE or set KUBECONFIG", strings.Join(paths, " or "))
		}
		paths = nil
	}
	f := &fileSource{paths: paths}
	f.current, f.lastGood = f.read()
	return f, nil
}

func defaultKubeconfigs() []string {
	paths := filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar))
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	if len(paths) > 0 {
		return paths
	}
	home, _ := os.UserHomeDir() // without a home there is no such file either
	return []string{filepath.Join(home, ".kube", "config")}
}

func mayExist(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func inPod() bool {
	_, err := os.Stat(filepath.Join(serviceAccount, "token"))
	return err == nil && os.Getenv("KUBERNETES_SERVICE_HOST") != ""
}

func (f *fileSource) inClusterCandidate() candidate {
	port := cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT"), "443")
	cluster := &api.Cluster{
		Server:               "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), port),
		CertificateAuthority: filepath.Join(serviceAccount, "ca.crt"),
	}
	user := &api.AuthInfo{TokenFile: filepath.Join(serviceAccount, "token")}
	return candidate{
		name:     inClusterName,
		context:  inClusterName,
		source:   serviceAccount,
		settings: newSettings(cluster, user, f.stamps),
	}
}

// follow publishes a report after each change to the files, until ctx ends.
func (f *fileSource) follow(ctx context.Context, publish func(report)) {
	filewatch.Run(ctx, func() filewatch.Stamps { return f.stamps }, nil, func() {
		f.current, f.lastGood = f.readConfirmed(ctx)
		publish(f.current)
	})
}

// readConfirmed is read that waits and reads again while the result would end a connection and the files still change.
func (f *fileSource) readConfirmed(ctx context.Context) (report, map[string]*kubeconfig) {
	next, parsed := f.read()
	for range maxRereads {
		if !endsAConnection(f.current, next) {
			break
		}
		if waited := async.Sleep(ctx, confirmDelay); !waited || !f.stamps.Changed() {
			break
		}
		next, parsed = f.read()
	}
	return next, parsed
}

// endsAConnection reports whether a candidate of the old report is gone from the next, or has other settings.
func endsAConnection(old, next report) bool {
	kept := map[string]*settings{}
	for _, c := range next.candidates {
		kept[c.name] = c.settings
	}
	return slices.ContainsFunc(old.candidates, func(c candidate) bool {
		return kept[c.name] == nil || !kept[c.name].equal(c.settings)
	})
}

// read returns the report of all files, and by path the kubeconfigs that it rests on. It takes new stamps.
func (f *fileSource) read() (report, map[string]*kubeconfig) {
	f.stamps = filewatch.Stamps{}
	if len(f.paths) == 0 {
		return report{candidates: []candidate{f.inClusterCandidate()}}, nil
	}
	files, problems := f.listFiles()
	var usable []string
	parsed := map[string]*kubeconfig{}
	for _, path := range files {
		config, err := f.readFile(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil && f.lastGood[path] != nil:
			config = f.lastGood[path]
			problems = append(problems, err.Error()+"; its last good clusters stay")
		case errors.Is(err, errNotKubeconfig) && !slices.Contains(f.paths, path):
			continue // a folder also holds certificates and notes
		case err != nil:
			problems = append(problems, err.Error())
			continue
		}
		usable = append(usable, path)
		parsed[path] = config
	}
	return report{candidates: f.candidatesOf(usable, parsed), problems: problems}, parsed
}

// candidatesOf returns a candidate for each context of some files.
func (f *fileSource) candidatesOf(paths []string, parsed map[string]*kubeconfig) []candidate {
	configs := make([]*kubeconfig, len(paths))
	for i, path := range paths {
		configs[i] = parsed[path]
	}
	var candidates []candidate
	for i, path := range paths {
		ownFileFirst := slices.Concat([]string{path}, paths[:i], paths[i+1:])
		for _, name := range slices.Sorted(maps.Keys(configs[i].contexts)) {
			candidates = append(candidates, candidate{
				name:      name,
				context:   name,
				source:    path,
				files:     ownFileFirst,
				namespace: configs[i].contexts[name].value.Namespace,
				settings:  configs[i].settingsOf(name, configs, f.stamps),
			})
		}
	}
	return nameFileCandidates(candidates)
}

// listFiles returns the paths with each folder replaced by its files, and no file twice.
func (f *fileSource) listFiles() (files, problems []string) {
	seen := map[string]bool{}
	add := func(file string) {
		if !seen[file] {
			seen[file] = true
			files = append(files, file)
		}
	}
	for _, path := range f.paths {
		f.stamps.Add(path)
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			add(path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			problems = append(problems, err.Error())
		}
		for _, inFolder := range entries {
			file := filepath.Join(path, inFolder.Name())
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && !textfile.Clutter(inFolder.Name()) {
				add(file)
			}
		}
	}
	return files, problems
}

func (f *fileSource) readFile(path string) (*kubeconfig, error) {
	f.stamps.Add(path)
	old := f.lastGood[path]
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() && old != nil {
		return old, nil // a pipe is read once
	}
	text, err := textfile.Read(path)
	meantAsKubeconfig := old != nil || slices.Contains(f.paths, path) || looksLikeKubeconfig(path, text)
	if !meantAsKubeconfig && !errors.Is(err, fs.ErrPermission) {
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
	if err == nil && old != nil && config.looksTruncated(old) {
		return nil, fmt.Errorf("%s looks half written: a section that it had is missing", path)
	}
	return config, err
}

// looksLikeKubeconfig tells the files of a folder whose faults are worth reporting from the others.
func looksLikeKubeconfig(path string, text []byte) bool {
	if slices.Contains([]string{".yaml", ".yml", ".kubeconfig"}, strings.ToLower(filepath.Ext(path))) {
		return true
	}
	return bytes.Contains(text, []byte("clusters")) || bytes.Contains(text, []byte("users"))
}
