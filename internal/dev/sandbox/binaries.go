package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// The versions that conda-forge builds and the tests use.
const (
	Newest = "1.34.3"
	Middle = "1.32.3"
	Oldest = "1.24.3"
)

// compiledVersion is the release that servers/go.mod requires.
const compiledVersion = "v1.37.2"

// HasVersions reports whether servers come in the version that is asked for.
// Otherwise every server has the one version that is at hand.
func HasVersions() bool { return os.Getenv("KUBEBUILDER_ASSETS") == "" && hasMicromamba() }

func hasMicromamba() bool {
	_, err := exec.LookPath("micromamba")
	return err == nil
}

// serverBinary finds "etcd" or "kube-apiserver".
func serverBinary(ctx context.Context, progress io.Writer, name, condaPackage string) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		path, err := exec.LookPath(filepath.Join(assets, name))
		if err != nil {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS=%s holds no %s; correct it or unset it", assets, name)
		}
		return path, nil
	}
	if hasMicromamba() {
		return fromConda(ctx, progress, name, condaPackage)
	}
	return cached("compiled-"+compiledVersion+"-"+name, name, func(prefix string) error {
		root, err := Checkout()
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(progress, "Compiling %s, once. This takes about ten minutes on two cores; each package is named as it is built.\n"+
			"With micromamba on PATH, or KUBEBUILDER_ASSETS set, nothing needs compiling.\n", name)
		cmd := exec.CommandContext(ctx, "go", "build", "-v", "-o", filepath.Join(prefix, "bin", name),
			"-ldflags=-s -w -X k8s.io/component-base/version.gitVersion="+compiledVersion, "./"+name)
		cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Join(root, "internal", "dev", "sandbox", "servers"), progress, progress
		return cmd.Run()
	})
}

// Helm finds helm for the tests.
func Helm(ctx context.Context, progress io.Writer) (string, error) {
	return tool(ctx, progress, "helm", "kubernetes-helm=4.2.0", "helm.sh/helm/v3/cmd/helm@v3.19.0")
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

func tool(ctx context.Context, progress io.Writer, name, condaPackage, goPackage string) (string, error) {
	if hasMicromamba() {
		return fromConda(ctx, progress, name, condaPackage)
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return cached("compiled-"+name, name, func(prefix string) error {
		_, _ = fmt.Fprintf(progress, "Compiling %s, once.\n", name)
		cmd := exec.CommandContext(ctx, "go", "install", goPackage)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "GOBIN="+filepath.Join(prefix, "bin")), progress, progress
		return cmd.Run()
	})
}

func fromConda(ctx context.Context, progress io.Writer, name, condaPackage string) (string, error) {
	return cached(condaPackage, name, func(prefix string) error {
		_, _ = fmt.Fprintf(progress, "Fetching %s from conda-forge, once.\n", condaPackage)
		cmd := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", condaPackage)
		cmd.Stdout, cmd.Stderr = progress, progress
		return cmd.Run()
	})
}

// cached builds beside the cache entry and renames, so that an interrupted or
// concurrent build never leaves half an entry.
func cached(entry, name string, build func(prefix string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "fleetdeck-sandbox")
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
	if err := build(filepath.Join(scratch, "prefix")); err != nil {
		return "", fmt.Errorf("getting %s: %w", name, err)
	}
	renameErr := os.Rename(filepath.Join(scratch, "prefix"), filepath.Join(cache, entry))
	if _, err := os.Stat(path); err != nil {
		return "", errors.Join(renameErr, err)
	}
	return path, nil
}

// Checkout finds the top of the project's source from the working folder.
func Checkout() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "dev", "sandbox", "servers", "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("run this inside a checkout of fleetdeck")
}
