package sandbox_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

const thisPlatform = runtime.GOOS + "-" + runtime.GOARCH

// mirror stands in for envtest's index and archives, on a machine that has neither micromamba nor a cache.
type mirror struct {
	t        *testing.T
	server   *httptest.Server
	home     string
	index    string
	archives map[string][]byte // by path
	requests atomic.Int32
	// send answers a request for an archive.
	send func(w http.ResponseWriter, r *http.Request, archive []byte)
}

func newMirror(t *testing.T) *mirror {
	m := &mirror{t: t, home: t.TempDir(), index: "releases:\n", archives: map[string][]byte{}, send: sendWhole}
	m.server = httptest.NewServer(m)
	t.Cleanup(m.server.Close)
	t.Setenv("HOME", m.home)
	t.Setenv("XDG_CACHE_HOME", m.home)
	t.Setenv("PATH", t.TempDir())
	t.Setenv("KUBEBUILDER_ASSETS", "")
	t.Setenv("ENVTEST_INDEX", m.server.URL+"/index.yaml")
	return m
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.requests.Add(1)
	archive, isArchive := m.archives[r.URL.Path]
	switch {
	case r.URL.Path == "/index.yaml":
		_, _ = io.WriteString(w, m.index)
	case r.URL.Path == "/silent":
		<-r.Context().Done()
	case isArchive:
		m.send(w, r, archive)
	default:
		http.NotFound(w, r)
	}
}

// list adds an archive to the index.
func (m *mirror) list(version, platform string, archive []byte) {
	name := fmt.Sprintf("envtest-%s-%s.tar.gz", version, platform)
	m.archives["/"+name] = archive
	m.index += fmt.Sprintf("  %s:\n    %s:\n      hash: %x\n      selfLink: %s/%[2]s\n",
		version, name, sha512.Sum512(archive), m.server.URL)
}

// listSound adds archives that are laid out as the real ones.
func (m *mirror) listSound(versions ...string) {
	for _, version := range versions {
		const folder = "controller-tools/envtest/"
		m.list(version, thisPlatform, m.pack(version, folder, folder+"kubectl", folder+"etcd", folder+"kube-apiserver"))
	}
}

// pack makes an archive of scripts that print a version. An entry may also be "folder/" or "link -> target".
func (m *mirror) pack(version string, entries ...string) []byte {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressor)
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		header := &tar.Header{Name: name, Mode: 0o755, Linkname: target}
		var script string
		if isLink {
			header.Typeflag = tar.TypeSymlink
		} else if !strings.HasSuffix(name, "/") {
			script = "#!/bin/sh\necho " + version
		}
		header.Size = int64(len(script))
		Check(m.t, writer.WriteHeader(header))
		_, err := io.WriteString(writer, script)
		Check(m.t, err)
	}
	Check(m.t, writer.Close())
	Check(m.t, compressor.Close())
	return archive.Bytes()
}

// fetch returns the versions that the newest, the middle and the oldest API server print, and what the user is told.
func (m *mirror) fetch() (versions []string, told string) {
	m.t.Helper()
	var progress strings.Builder
	folders, err := sandbox.FetchPrebuilt(m.t.Context(), &progress)
	Check(m.t, err)
	for _, version := range []string{sandbox.Newest, sandbox.Middle, sandbox.Oldest} {
		if folders[version] != "" {
			output, err := exec.Command(filepath.Join(folders[version], "kube-apiserver")).Output()
			Check(m.t, err)
			versions = append(versions, strings.TrimSpace(string(output)))
		}
	}
	return versions, progress.String()
}

// savedFiles returns the names of all files in the home folder.
func (m *mirror) savedFiles() (names []string) {
	Check(m.t, filepath.WalkDir(m.home, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, entry.Name())
		}
		return err
	}))
	return names
}

func sendWhole(w http.ResponseWriter, _ *http.Request, archive []byte) { _, _ = w.Write(archive) }

func sendHalf(w http.ResponseWriter, _ *http.Request, archive []byte) {
	w.Header().Set("Content-Length", strconv.Itoa(len(archive)))
	_, _ = w.Write(archive[:len(archive)/2])
	_ = http.NewResponseController(w).Flush()
}

func sendHalfAndStall(w http.ResponseWriter, r *http.Request, archive []byte) {
	sendHalf(w, r, archive)
	<-r.Context().Done()
}

func shortenMaxSilence(t *testing.T) {
	usual := *sandbox.MaxSilence
	*sandbox.MaxSilence = time.Second
	t.Cleanup(func() { *sandbox.MaxSilence = usual })
}

func TestThePrebuiltServersAreTheLatestPatchesAndAreFetchedOnce(t *testing.T) {
	m := newMirror(t)
	m.listSound("v1.35.0", "v1.34.9", "v1.34.10", "v1.34.11-beta.0", "v1.32.0", "v1.24.2")
	m.list("v1.34.12", "plan9-mips", nil)
	versions, told := m.fetch()
	Check(t, Equal(versions, "[v1.34.10 v1.32.0 v1.24.2]"))
	Check(t, Contains(told, "Downloading Kubernetes v1.34.10: done in "))
	Check(t, Equal(m.savedFiles(), "[etcd kube-apiserver etcd kube-apiserver etcd kube-apiserver]"))

	m.server.Close()
	versions, told = m.fetch()
	Check(t, Equal(versions, "[v1.34.10 v1.32.0 v1.24.2]"))
	Check(t, Equal(told, ""))
}

func TestAMirrorMayHaveRelativeLinksAndOnlyOneVersion(t *testing.T) {
	m := newMirror(t)
	m.listSound("v1.32.0")
	m.index = strings.ReplaceAll(m.index, m.server.URL+"/", "")
	versions, told := m.fetch()
	Check(t, Equal(versions, "[v1.32.0 v1.32.0 v1.32.0]"))
	Check(t, Contains(told, "Kubernetes 1.32 is used in place of 1.34 and 1.24: the index has no archive of 1.34"))
}

func TestABadDownloadIsGivenUpInOneLineAndLeavesNothing(t *testing.T) {
	for _, test := range []struct {
		name    string
		arrange func(*mirror)
		want    string
	}{
		{"no network", func(m *mirror) { m.server.Close() }, "connection refused"},
		{"no URL", func(m *mirror) { m.t.Setenv("ENVTEST_INDEX", "index.yaml") }, "is not an http or https URL"},
		{"no index", func(m *mirror) { m.t.Setenv("ENVTEST_INDEX", m.server.URL+"/gone") }, "/gone: the server answered 404"},
		{"a login page", func(m *mirror) { m.index = "<html>\nSign in" }, "/index.yaml is not an index of envtest releases"},
		{"no answer", func(m *mirror) {
			shortenMaxSilence(m.t)
			m.t.Setenv("ENVTEST_INDEX", m.server.URL+"/silent")
		}, "/silent: nothing came for 1s"},
		{"another platform", func(m *mirror) {
			m.list("v1.34.1", "plan9-mips", nil)
		}, "the index has no archive of 1.34 for " + runtime.GOOS + "/" + runtime.GOARCH},
		{"wrong hash", func(m *mirror) {
			m.listSound("v1.34.1")
			other := m.pack("other", "etcd", "kube-apiserver")
			m.send = func(w http.ResponseWriter, r *http.Request, _ []byte) { sendWhole(w, r, other) }
		}, ".tar.gz does not have the SHA-512 that the index gives"},
		{"truncated", func(m *mirror) {
			m.listSound("v1.34.1")
			m.send = sendHalf
		}, ".tar.gz: the download broke off: unexpected EOF"},
		{"stalled", func(m *mirror) {
			shortenMaxSilence(m.t)
			m.listSound("v1.34.1", "v1.32.0", "v1.24.2")
			m.send = sendHalfAndStall
		}, "nothing came for 1s"},
		{"an entry above the folder", func(m *mirror) {
			m.list("v1.34.1", thisPlatform, m.pack("", "kube-apiserver", "../../../etcd"))
		}, `its entry "../../../etcd" would land outside the folder`},
		{"an absolute entry", func(m *mirror) {
			m.list("v1.34.1", thisPlatform, m.pack("", "kube-apiserver", m.home+"/etcd"))
		}, "would land outside the folder"},
		{"a link for a program", func(m *mirror) {
			m.list("v1.34.1", thisPlatform, m.pack("", "kube-apiserver", "etcd -> "+m.home))
		}, "it holds no etcd"},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := newMirror(t)
			test.arrange(m)
			versions, told := m.fetch()
			Check(t, Equal(versions, "[]"))
			_, cause, _ := strings.Cut(told, "No prebuilt servers, so compiled ones are used: ")
			Check(t, Contains(cause, test.want))
			Check(t, Equal(strings.Count(cause, "\n"), "1"))
			Check(t, Equal(m.savedFiles(), "[]"))
			if requests := m.requests.Load(); requests > 2 {
				t.Errorf("%d requests were sent, want at most the index and one archive", requests)
			}
		})
	}
}

func TestAnInterruptedDownloadIsMadeAgain(t *testing.T) {
	m := newMirror(t)
	m.listSound("v1.34.1", "v1.32.0", "v1.24.2")
	ctx, interrupt := context.WithCancel(t.Context())
	m.send = func(w http.ResponseWriter, r *http.Request, archive []byte) {
		if ctx.Err() != nil || strings.Contains(r.URL.Path, "v1.34") {
			sendWhole(w, r, archive)
			return
		}
		sendHalf(w, r, archive)
		interrupt()
	}
	_, err := sandbox.FetchPrebuilt(ctx, io.Discard)
	Check(t, Equal(err, "context canceled"))
	Check(t, Equal(m.savedFiles(), "[etcd kube-apiserver]"))

	versions, told := m.fetch()
	Check(t, Equal(versions, "[v1.34.1 v1.32.0 v1.24.2]"))
	Check(t, Lacks(told, "v1.34.1"))
}

func TestNothingIsDownloadedWithAnotherSourceOrWithoutAnIndex(t *testing.T) {
	for variable, value := range map[string]string{
		"PATH":               putPrograms(t, t.TempDir(), "micromamba"),
		"KUBEBUILDER_ASSETS": os.TempDir(),
		"ENVTEST_INDEX":      "",
	} {
		t.Run(variable, func(t *testing.T) {
			m := newMirror(t)
			m.listSound("v1.34.1")
			t.Setenv(variable, value)
			versions, told := m.fetch()
			Check(t, Equal(versions, "[]"))
			Check(t, Equal(told, ""))
			Check(t, Equal(m.requests.Load(), "0"))
		})
	}
}
