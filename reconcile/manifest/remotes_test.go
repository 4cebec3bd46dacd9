package manifest_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"fleetdeck/internal/base/faultlist"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile/manifest"
)

// gitServer serves one repository, and under /files its work tree.
type gitServer struct {
	t *testing.T
	// host and address are the URLs of the server and of the repository.
	host, address string
	workTree      string
	// fetches counts those of git, and requests all.
	fetches, requests atomic.Int32
	// intercept may answer in place of the server, and then returns true.
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func serveRepository(t *testing.T, files map[string]string) *gitServer {
	top := t.TempDir()
	server := &gitServer{t: t, workTree: filepath.Join(top, "team/base.git")}
	git, err := exec.LookPath("git")
	Check(t, err)
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + top, "GIT_HTTP_EXPORT_ALL=1"},
	}
	routes := http.NewServeMux()
	routes.Handle("/files/", http.StripPrefix("/files", http.FileServer(http.Dir(server.workTree))))
	routes.Handle("/team/base.git/git-upload-pack", backend)
	routes.HandleFunc("/team/base.git/info/refs", func(w http.ResponseWriter, r *http.Request) {
		server.fetches.Add(1)
		backend.ServeHTTP(w, r)
	})
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html>a repository</html>") })
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server.requests.Add(1)
		if intercept := server.intercept.Load(); intercept == nil || !(*intercept)(w, r) {
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(listener.Close)
	server.host = listener.URL
	server.address = listener.URL + "/team/base.git"
	Check(t, os.MkdirAll(server.workTree, 0o700))
	server.git("init", "--initial-branch=main")
	server.commit(files)
	return server
}

func (s *gitServer) git(args ...string) {
	settings := []string{"-C", s.workTree, "-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"}
	if output, err := exec.Command("git", append(settings, args...)...).CombinedOutput(); err != nil {
		s.t.Fatalf("git %s: %v: %s", args[0], err, output)
	}
}

func (s *gitServer) commit(files map[string]string) {
	for name, text := range files {
		Write(s.t, filepath.Join(s.workTree, name), text)
	}
	s.git("add", ".")
	s.git("commit", "--message=change")
}

var remoteApp = map[string]string{"app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": ConfigMap("a", "first")}

func overlayOf(t *testing.T, format string, args ...any) string {
	return folder(t, map[string]string{"kustomization.yaml": fmt.Sprintf(format, args...)})
}

// watchDownloads returns a function that lists the downloads on the disk.
func watchDownloads(t *testing.T) func() []string {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	return func() []string {
		found, err := filepath.Glob(filepath.Join(temporary, "fleetdeck-*"))
		Check(t, err)
		return found
	}
}

func TestRemoteEntriesGiveWhatKustomizeGives(t *testing.T) {
	server := serveRepository(t, map[string]string{
		"kustomization.yaml":        "configMapGenerator: [{name: top, literals: [a=b]}]",
		"common/kustomization.yaml": "resources: [web.yaml]",
		"common/web.yaml":           Deployment("web", "web:1", "envFrom: [{configMapRef: {name: settings}}]"),
		"apps/shop/kustomization.yaml": "resources: [../../common]\nnameSuffix: -shop\n" +
			"configMapGenerator: [{name: settings, literals: [a=b]}]",
		"scale/kustomization.yaml": "{kind: Component, replicas: [{name: web, count: 0}]}",
		"label/kustomization.yaml": "resources: [label.yaml]",
		"label/label.yaml": "{apiVersion: builtin, kind: LabelTransformer, metadata: {name: l}, labels: {a: b}, " +
			"fieldSpecs: [{path: metadata/labels, create: true}]}",
		"loose/a.yaml": ConfigMap("a", "1"),
		"loose/latest": ConfigMap("b", "1"),
	})
	server.git("tag", "v1")
	server.commit(map[string]string{"own/kustomization.yaml": fmt.Sprintf("resources: [%q]", server.address)})
	for _, text := range []string{
		"resources: ['%[1]s//apps/shop?ref=v1&timeout=90']\ncomponents: ['%[1]s/scale']\nnamePrefix: eu-\n" +
			"configMapGenerator: [{name: settings, behavior: merge, literals: [c=d]}]",
		"bases: ['%[1]s?ref=v1']\ntransformers: ['%[1]s//label']",
		"resources: ['%[2]s/files/loose/a.yaml', '%[2]s/files/loose/latest']",
		"resources: ['%[4]s/files/loose/a.yaml']",
		"resources: ['file://%[3]s//common?submodules=false']",
	} {
		overlay := overlayOf(t, text+"\nbuildMetadata: [originAnnotations, transformerAnnotations]",
			server.address, server.host, server.workTree, strings.ToUpper(server.host))
		want := byKustomizeAlone(t, overlay)
		Check(t, Equal(kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{}), want))
		Check(t, Equal(kustomized(t, overlay, manifest.Kustomize{Root: overlay}, manifest.Options{}), want))
	}
	overlay := overlayOf(t, "resources: ['%s//own?ref=HEAD']", server.address)
	Check(t, Contains(kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{}), `"name":"top-`))
}

func TestALocalFileThatReadsAsAnAddressIsNotFetched(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	Check(t, Contains(read(t, map[string]string{
		"kustomization.yaml":     "resources: [app@v1/team/web/a.yaml]",
		"app@v1/team/web/a.yaml": ConfigMap("vendored", "1"),
	}), "vendored@"))
}

func TestMembersThatShareARemoteBaseFetchItOnce(t *testing.T) {
	server := serveRepository(t, remoteApp)
	server.commit(map[string]string{"b.yaml": ConfigMap("b", "1")})
	onDisk := watchDownloads(t)
	cache := &manifest.Cache{}
	const entries = "resources: ['%s/app', '%s/files/b.yaml']\nnamePrefix: m%d-"
	Check(t, Contains(kustomized(t, overlayOf(t, entries, server.address, server.host, 0), manifest.Kustomize{},
		manifest.Options{Cache: cache}), "m0-a"))
	requestsOfOne := server.requests.Swap(0)
	cache.ForgetDownloads()
	server.fetches.Store(0)

	results := make([]string, 200)
	var builds sync.WaitGroup
	for i := range results {
		overlay := overlayOf(t, entries, server.address, server.host, i)
		builds.Go(func() { results[i] = kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{Cache: cache}) })
	}
	builds.Wait()
	for i, got := range results {
		Check(t, Contains(got, fmt.Sprintf(`"m%d-a"`, i), fmt.Sprintf(`"m%d-b"`, i)))
	}
	Check(t, Equal(server.fetches.Load(), "1"))
	Check(t, Equal(server.requests.Load(), fmt.Sprint(requestsOfOne)))
	Check(t, Equal(len(onDisk()), "1"))
	cache.Close()
	Check(t, Equal(onDisk(), "[]"))
}

func TestForgettingDownloadsSparesTheBuildUnderWay(t *testing.T) {
	server := serveRepository(t, remoteApp)
	onDisk := watchDownloads(t)
	overlay := folder(t, map[string]string{
		"kustomization.yaml":       fmt.Sprintf("resources: ['%[1]s/app', b.yaml, again]", server.address),
		"b.yaml":                   ConfigMap("b", "1"),
		"again/kustomization.yaml": fmt.Sprintf("resources: ['%s/app']\nnamePrefix: again-", server.address),
	})
	cache := &manifest.Cache{}
	defer cache.Close()
	Check(t, Contains(kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{Cache: cache}), "first"))
	server.commit(map[string]string{"app/a.yaml": ConfigMap("a", "second")})

	got := kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{Cache: cache, OnRead: func(path string) {
		Check(t, Lacks(path, "fleetdeck-download"))
		if filepath.Base(path) == "b.yaml" {
			cache.ForgetDownloads()
		}
	}})
	Check(t, Equal(strings.Count(got, "first"), "2"))
	Check(t, Equal(onDisk(), "[]"))
	Check(t, Contains(kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{Cache: cache}), "second"))
	Check(t, Equal(server.fetches.Load(), "2"))
}

func TestAFailedFetchIsTriedAgainAndShowsNoCredentials(t *testing.T) {
	server := serveRepository(t, remoteApp)
	onDisk := watchDownloads(t)
	server.intercept.Store(new(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	}))
	address := strings.Replace(server.address, "://", "://me:marker-password@", 1)
	source := manifest.Source{Kustomizations: []string{overlayOf(t, "resources:\n- %s/app", address)}}
	cache := &manifest.Cache{}
	defer cache.Close()
	_, err := manifest.Read(t.Context(), source, manifest.Options{Cache: cache})
	Check(t, Contains(err, "kustomization.yaml:2: kustomize: cannot fetch "+server.address+"/app: git fetch: ", "503"))
	Check(t, Lacks(err, "marker"))
	Check(t, Equal(faultlist.HasTransient(err), "true"))
	Check(t, Equal(onDisk(), "[]"))
	server.intercept.Store(nil)
	Eventually(t, func() error {
		return Contains(objectsOrErrors(manifest.Read(t.Context(), source, manifest.Options{Cache: cache})), `"first"`)
	})
}

func TestClosingTheCacheEndsAFetch(t *testing.T) {
	server := serveRepository(t, remoteApp)
	onDisk := watchDownloads(t)
	fetching, signalFetch := context.WithCancel(t.Context())
	server.intercept.Store(new(func(_ http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/info/refs") {
			return false
		}
		signalFetch()
		<-t.Context().Done()
		return true
	}))
	cache := &manifest.Cache{}
	closed := make(chan struct{})
	context.AfterFunc(fetching, func() {
		cache.Close()
		close(closed)
	})
	overlay := overlayOf(t, "resources: ['%s/app']", server.address)
	got := kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{Cache: cache})
	Check(t, Contains(got, "downloads have been removed"))
	<-closed
	Check(t, Equal(onDisk(), "[]"))
}

func TestARemoteBaseReadsOnlyItsRepository(t *testing.T) {
	root := folder(t, map[string]string{"a.yaml": ConfigMap("a", "marker"), "base/kustomization.yaml": "resources: [../a.yaml]"})
	upToRoot := strings.Repeat("../", 30) + root
	server := serveRepository(t, map[string]string{
		"file/kustomization.yaml":      fmt.Sprintf("configMapGenerator: [{name: c, files: ['%s/a.yaml']}]", root),
		"folder/kustomization.yaml":    fmt.Sprintf("resources: ['%s/base']", upToRoot),
		"late/kustomization.yaml":      fmt.Sprintf("resources: [../beside]\npatches: [{path: '%s/a.yaml'}]", upToRoot),
		"validator/kustomization.yaml": "validators: [v.yaml]",
		"beside/kustomization.yaml":    "resources: [../b.yaml]",
		"b.yaml":                       ConfigMap("b", "1"),
	})
	Check(t, os.Symlink(filepath.Join(root, "base"), filepath.Join(server.workTree, "link")))
	server.commit(map[string]string{"circle/kustomization.yaml": fmt.Sprintf("resources: ['%s/circle']", server.address)})
	cache := &manifest.Cache{}
	defer cache.Close()
	build := func(base string, settings manifest.Kustomize) string {
		text := fmt.Sprintf("resources: ['%s/%s', own.yaml]", server.address, base)
		Write(t, filepath.Join(root, "app/own.yaml"), ConfigMap("own", "1"))
		Write(t, filepath.Join(root, "app/kustomization.yaml"), text)
		got := kustomized(t, filepath.Join(root, "app"), settings, manifest.Options{Cache: cache})
		Check(t, Lacks(got, "marker", "fleetdeck-download", "stand-in"))
		return got
	}
	const outside = "is outside the repository of this remote base"
	for _, test := range []struct{ base, withRoot, without string }{
		{"file", outside, "is not in or below"},
		{"folder", outside, outside},
		{"late", outside, "is not in or below"},
		{"link", "the repository has no folder link", "the repository has no folder link"},
		{"circle", "in a circle", "in a circle"},
		{"validator", "a remote base cannot have validators", "v.yaml"},
		{"beside", `"name":"b"`, "is not in or below"},
	} {
		Check(t, Contains(build(test.base, manifest.Kustomize{Root: root}), test.withRoot))
		Check(t, Contains(build(test.base, manifest.Kustomize{}), test.without))
	}
}

func TestAFetchInAGitHookLeavesTheUsersRepositoryAlone(t *testing.T) {
	server := serveRepository(t, remoteApp)
	own := t.TempDir()
	t.Setenv("GIT_DIR", own)
	overlay := overlayOf(t, "resources: ['%s/app']", server.address)
	Check(t, Contains(kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{}), `"first"`))
	written, err := os.ReadDir(own)
	Check(t, err)
	Check(t, Equal(written, "[]"))
}

func TestARemoteBaseComesWithItsSubmodules(t *testing.T) {
	inner := serveRepository(t, remoteApp)
	outer := serveRepository(t, map[string]string{"kustomization.yaml": "resources: [inner/app]"})
	outer.git("submodule", "add", inner.address, "inner")
	outer.commit(nil)
	overlay := overlayOf(t, "resources: ['%s']", outer.address)
	Check(t, Contains(kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{}), `"first"`))
	overlay = overlayOf(t, "resources: ['%s?submodules=false']", outer.address)
	Check(t, Contains(kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{}), "error: ", outer.address+"/inner/app"))
}

func TestAChainOfRemoteBasesMayComeBackToARepository(t *testing.T) {
	first := serveRepository(t, map[string]string{"kustomization.yaml": "configMapGenerator: [{name: top}]"})
	second := serveRepository(t, map[string]string{
		"back/kustomization.yaml":   fmt.Sprintf("resources: ['%s?ref=main']", first.address),
		"circle/kustomization.yaml": fmt.Sprintf("resources: ['%s/circle']", first.address),
	})
	first.commit(map[string]string{
		"app/kustomization.yaml":    fmt.Sprintf("resources: ['%s/back']", second.address),
		"circle/kustomization.yaml": fmt.Sprintf("resources: ['%s/circle']", second.address),
	})
	overlay := overlayOf(t, "resources: ['%s/app?ref=main']", first.address)
	Check(t, Equal(kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{}), byKustomizeAlone(t, overlay)))
	overlay = overlayOf(t, "resources: ['%s/circle']", first.address)
	Check(t, Contains(kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{}), "in a circle"))
}

func TestACloneKeepsNoCredentials(t *testing.T) {
	server := serveRepository(t, remoteApp)
	server.git("submodule", "add", server.address, "inner")
	server.commit(map[string]string{".gitmodules": "[submodule \"inner\"]\npath = inner\nurl = ../base.git\n"})
	onDisk := watchDownloads(t)
	cache := &manifest.Cache{}
	defer cache.Close()
	overlay := overlayOf(t, "resources: ['%s/inner/app']", strings.Replace(server.address, "://", "://me:marker-password@", 1))
	Check(t, Contains(kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{Cache: cache}), `"first"`))
	Check(t, Equal(strings.Count(filesBelow(t, onDisk()[0]), "marker-password"), "0"))
}

func TestAnErrorNamesTheFileOfARemoteBaseByItsRepository(t *testing.T) {
	server := serveRepository(t, map[string]string{
		"env/kustomization.yaml":      "secretGenerator: [{name: s, envs: [s.env]}]",
		"env/s.env":                   "word",
		"variable/kustomization.yaml": "resources: [a.yaml]",
		"variable/a.yaml":             ConfigMap("a", "${unknown}"),
	})
	overlay := overlayOf(t, "resources: ['%s/env']", server.address)
	Check(t, Contains(kustomized(t, overlay, manifest.Kustomize{}, manifest.Options{}), server.address+"/env/s.env:1: "))

	overlay = overlayOf(t, "resources: ['%s/variable?ref=main']", server.address)
	bundle, err := manifest.Read(t.Context(), manifest.Source{Paths: []string{overlay}, Substitute: true}, manifest.Options{})
	Check(t, err)
	_, err = bundle.Objects[0].Substitute(nil)
	Check(t, Contains(err, server.address+"@main/variable/a.yaml:"))
}
