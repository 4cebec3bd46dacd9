package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
)

// The versions that conda-forge builds and the tests use.
const (
	Newest = "1.34.3"
	Middle = "1.32.3"
	Oldest = "1.24.3"
)

const (
	// compiledVersion is the release that servers/go.mod requires.
	compiledVersion = "v1.37.2"
	kwokVersion     = "v0.8.0"

	// assetsVariable names a folder of binaries, as it does for envtest.
	assetsVariable = "KUBEBUILDER_ASSETS"
)

// The programs that a cluster is made of.
const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	kwok              = "kwok"
)

// HasVersions reports whether servers come in the version that is asked for.
// Otherwise a server has whichever version is at hand.
func HasVersions() bool { return os.Getenv(assetsVariable) == "" && hasMicromamba() }

func hasMicromamba() bool {
	_, err := exec.LookPath("micromamba")
	return err == nil
}

// InstallAll fetches or compiles whichever programs are not in the cache yet.
func InstallAll(ctx context.Context, progress io.Writer) error {
	if _, err := etcdBinary(ctx, progress); err != nil {
		return err
	}
	for _, version := range []string{Newest, Middle, Oldest} {
		if _, err := controlPlaneBinaries(ctx, progress, version); err != nil {
			return err
		}
	}
	for _, find := range []func(context.Context, io.Writer) (string, error){Kwok, Kubectl, Helm, Helm3, SOPS, AgeKeygen} {
		if _, err := find(ctx, progress); err != nil {
			return err
		}
	}
	return nil
}

// inAssets finds a program in $KUBEBUILDER_ASSETS.
func inAssets(name string) (path string, found bool) {
	assets := os.Getenv(assetsVariable)
	if assets == "" {
		return "", false
	}
	path, err := exec.LookPath(filepath.Join(assets, name))
	return path, err == nil
}

// serverBinary finds a program that $KUBEBUILDER_ASSETS must hold if it is set. If it is not, the program is installed.
func serverBinary(ctx context.Context, progress io.Writer, name, condaPackage string) (string, error) {
	assets := os.Getenv(assetsVariable)
	if assets == "" {
		return installServer(ctx, progress, name, condaPackage)
	}
	path, found := inAssets(name)
	if !found {
		return "", fmt.Errorf("KUBEBUILDER_ASSETS=%s holds no %s; correct it or unset it", assets, name)
	}
	return path, nil
}

func etcdBinary(ctx context.Context, progress io.Writer) (string, error) {
	return serverBinary(ctx, progress, etcd, "etcd")
}

// controlPlaneBinaries finds the API server, the controller manager and the scheduler, and returns their paths by name.
//
// All three come from one source, because the other two may be no newer than the API server, and at most one minor
// version older. So a $KUBEBUILDER_ASSETS that lacks any of them, as envtest's does, is passed over for all.
func controlPlaneBinaries(ctx context.Context, progress io.Writer, version string) (map[string]string, error) {
	names := []string{apiServer, controllerManager, scheduler}
	assetsLackOne := slices.ContainsFunc(names, func(name string) bool {
		_, found := inAssets(name)
		return !found
	})
	find := serverBinary
	if assetsLackOne {
		find = installServer
	}
	paths := map[string]string{}
	for _, name := range names {
		path, err := find(ctx, progress, name, serverPackage(version))
		if err != nil {
			return nil, err
		}
		paths[name] = path
	}
	return paths, nil
}

// serverPackage names conda-forge's package of the Kubernetes servers.
func serverPackage(version string) string { return "kubernetes-server=" + version }

// Kwok finds kwok, which simulates a node. Unless $KUBEBUILDER_ASSETS holds it, it is compiled: conda-forge has no build.
func Kwok(ctx context.Context, progress io.Writer) (string, error) {
	if path, found := inAssets(kwok); found {
		return path, nil
	}
	return goInstall(ctx, progress, "compiled-kwok-"+kwokVersion, kwok, "sigs.k8s.io/kwok/cmd/kwok@"+kwokVersion)
}

// Helm finds Helm 4 for the tests.
func Helm(ctx context.Context, progress io.Writer) (string, error) {
	if hasMicromamba() {
		return fromConda(ctx, progress, "helm", "kubernetes-helm=4.2.0")
	}
	return goInstall(ctx, progress, "compiled-helm-4", "helm", "helm.sh/helm/v4/cmd/helm@v4.2.0")
}

// Helm3 finds Helm 3 for the tests.
func Helm3(ctx context.Context, progress io.Writer) (string, error) {
	if hasMicromamba() {
		return fromConda(ctx, progress, "helm", "kubernetes-helm=3.19.0")
	}
	return goInstall(ctx, progress, "compiled-helm", "helm", "helm.sh/helm/v3/cmd/helm@v3.19.0")
}

// SOPS finds sops for the tests.
func SOPS(ctx context.Context, progress io.Writer) (string, error) {
	if hasMicromamba() {
		return fromConda(ctx, progress, "sops", "go-sops=3.13.1")
	}
	if path, err := exec.LookPath("sops"); err == nil {
		return path, nil
	}
	return goInstall(ctx, progress, "compiled-sops", "sops", "github.com/getsops/sops/v3/cmd/sops@v3.13.1")
}

// AgeKeygen finds age-keygen, which makes the keys of the tests.
func AgeKeygen(ctx context.Context, progress io.Writer) (string, error) {
	if hasMicromamba() {
		return fromConda(ctx, progress, "age-keygen", "age=1.3.1")
	}
	if path, err := exec.LookPath("age-keygen"); err == nil {
		return path, nil
	}
	return goInstall(ctx, progress, "compiled-age", "age-keygen", "filippo.io/age/cmd/age-keygen@v1.3.1")
}

// Kubectl finds kubectl, which tests and benchmarks compare against.
func Kubectl(ctx context.Context, progress io.Writer) (string, error) {
	if hasMicromamba() {
		return fromConda(ctx, progress, "kubectl", "kubernetes-client="+Newest)
	}
	if path, err := exec.LookPath("kubectl"); err == nil {
		return path, nil
	}
	return serverBinary(ctx, progress, "kubectl", "")
}

// installServer fetches a program from conda-forge or, without micromamba, compiles it.
func installServer(ctx context.Context, progress io.Writer, name, condaPackage string) (string, error) {
	if hasMicromamba() {
		return fromConda(ctx, progress, name, condaPackage)
	}
	return compileServer(ctx, progress, name)
}

// compileServer builds a command of the nested module in servers/.
func compileServer(ctx context.Context, progress io.Writer, name string) (string, error) {
	return cached("compiled-"+compiledVersion+"-"+name, name, func(prefix string) error {
		root, err := Checkout()
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(progress,
			"Compiling %s, once. This takes about ten minutes on two cores; each package is named as it is built.\n"+
				"With micromamba on PATH, or KUBEBUILDER_ASSETS set, nothing needs compiling.\n", name)
		cmd := exec.CommandContext(ctx, "go", "build", "-v", "-o", filepath.Join(prefix, "bin", name),
			"-ldflags=-s -w -X k8s.io/component-base/version.gitVersion="+compiledVersion, "./"+name)
		cmd.Dir = serversModule(root)
		return runShowingOutput(cmd, progress)
	})
}

func goInstall(ctx context.Context, progress io.Writer, entry, name, goPackage string) (string, error) {
	return cached(entry, name, func(prefix string) error {
		_, _ = fmt.Fprintf(progress, "Compiling %s, once.\n", name)
		cmd := exec.CommandContext(ctx, "go", "install", goPackage)
		cmd.Env = append(os.Environ(), "GOBIN="+filepath.Join(prefix, "bin"))
		return runShowingOutput(cmd, progress)
	})
}

func fromConda(ctx context.Context, progress io.Writer, name, condaPackage string) (string, error) {
	return cached(condaPackage, name, func(prefix string) error {
		_, _ = fmt.Fprintf(progress, "Fetching %s from conda-forge, once.\n", condaPackage)
		cmd := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
			"--channel", "conda-forge", condaPackage)
		return runShowingOutput(cmd, progress)
	})
}

func runShowingOutput(cmd *exec.Cmd, progress io.Writer) error {
	cmd.Stdout = progress
	cmd.Stderr = progress
	return cmd.Run()
}

// entryLocks has a *sync.Mutex for each entry of the cache, so that servers that start together build it once.
var entryLocks sync.Map

// cached returns the path of bin/name in an entry of the user's cache, and calls build first if it is not there.
// It builds beside the entry and renames, so that an interrupted or concurrent build never leaves half an entry.
func cached(entry, name string, build func(prefix string) error) (string, error) {
	stored, _ := entryLocks.LoadOrStore(entry, new(sync.Mutex))
	lock := stored.(*sync.Mutex)
	lock.Lock()
	defer lock.Unlock()

	userCache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache := filepath.Join(userCache, "fleetdeck-sandbox")
	path := filepath.Join(cache, entry, "bin", name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(cache, "partial-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	prefix := filepath.Join(scratch, "prefix")
	if err := build(prefix); err != nil {
		return "", fmt.Errorf("getting %s: %w", name, err)
	}
	renameErr := os.Rename(prefix, filepath.Join(cache, entry)) // it fails if a concurrent build came first
	if _, err := os.Stat(path); err != nil {
		return "", errors.Join(renameErr, err)
	}
	return path, nil
}

// Checkout finds the top of the project's source from the working folder.
func Checkout() (string, error) {
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(serversModule(dir), "go.mod")); err == nil {
			return dir, nil
		}
		dir = filepath.Dir(dir)
	}
	return "", errors.New("run this inside a checkout of fleetdeck")
}

func serversModule(checkout string) string {
	return filepath.Join(checkout, "internal", "dev", "sandbox", "servers")
}
