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

	"fleetdeck/internal/dev/sandbox/gobuild"
)

// The versions that conda-forge builds and the tests use.
const (
	Newest = "1.34.3"
	Middle = "1.32.3"
	Oldest = "1.24.3"
)

// allVersions has the newest first.
var allVersions = []string{Newest, Middle, Oldest}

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

func hasMicromamba() bool { return isOnPath("micromamba") }

func isOnPath(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}

// InstallAll fetches or compiles whichever programs are not in the cache yet.
func InstallAll(ctx context.Context, progress io.Writer) error {
	if _, err := serverBinary(ctx, progress, etcd, Newest); err != nil {
		return err
	}
	for _, version := range allVersions {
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
func serverBinary(ctx context.Context, progress io.Writer, name, version string) (string, error) {
	assets := os.Getenv(assetsVariable)
	if assets == "" {
		return installServer(ctx, progress, name, version)
	}
	path, found := inAssets(name)
	if !found {
		return "", fmt.Errorf("KUBEBUILDER_ASSETS=%s holds no %s; correct it or unset it", assets, name)
	}
	return path, nil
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
		path, err := find(ctx, progress, name, version)
		if err != nil {
			return nil, err
		}
		paths[name] = path
	}
	return paths, nil
}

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

// HasSOPS reports whether SOPS finds sops without compiling it, which takes minutes.
func HasSOPS() bool { return hasMicromamba() || isOnPath("sops") }

// SOPS finds sops for the demo and the tests.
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
	return serverBinary(ctx, progress, "kubectl", Newest)
}

// installServer fetches a program from conda-forge or, without micromamba, compiles it. Then version is ignored.
func installServer(ctx context.Context, progress io.Writer, name, version string) (string, error) {
	switch {
	case !hasMicromamba():
		return compileServer(ctx, progress, name)
	case name == etcd:
		return fromConda(ctx, progress, name, "etcd")
	}
	return fromConda(ctx, progress, name, "kubernetes-server="+version)
}

// compileNotice is printed before the first server that a process compiles.
var compileNotice sync.Once

// compileServer builds a command of the nested module in servers/.
func compileServer(ctx context.Context, progress io.Writer, name string) (string, error) {
	return cached("compiled-"+compiledVersion+"-"+name, name, func(prefix string) error {
		root, err := Checkout()
		if err != nil {
			return err
		}
		compileNotice.Do(func() {
			_, _ = fmt.Fprintln(progress, "Kubernetes "+compiledVersion+" is compiled once, in about ten minutes on two cores.\n"+
				"With micromamba on PATH, servers of three versions are downloaded instead.")
		})
		ldflags := "-ldflags=-s -w -X k8s.io/component-base/version.gitVersion=" + compiledVersion
		args := []string{"build", "-o", filepath.Join(prefix, "bin", name), ldflags, "./" + name}
		return gobuild.Build{Name: name, Args: args, Dir: serversModule(root)}.Run(ctx, progress)
	})
}

func goInstall(ctx context.Context, progress io.Writer, entry, name, goPackage string) (string, error) {
	return cached(entry, name, func(prefix string) error {
		env := []string{"GOBIN=" + filepath.Join(prefix, "bin")}
		return gobuild.Build{Name: name, Args: []string{"install", goPackage}, Env: env}.Run(ctx, progress)
	})
}

func fromConda(ctx context.Context, progress io.Writer, name, condaPackage string) (string, error) {
	return cached(condaPackage, name, func(prefix string) error {
		_, _ = fmt.Fprintf(progress, "Fetching %s from conda-forge, once.\n", condaPackage)
		cmd := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
			"--channel", "conda-forge", condaPackage)
		cmd.Stdout = progress
		cmd.Stderr = progress
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("fetching %s: %w", condaPackage, err)
		}
		return nil
	})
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
