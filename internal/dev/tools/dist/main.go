// Command dist builds the release archives into dist/, with completions, man pages and checksums.
//
//	dist VERSION LDFLAGS OS/ARCH...
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra/doc"

	"fleetdeck/internal/app/cli"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("run `make dist`")
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3:]); err != nil {
		log.Fatal("dist: ", err)
	}
}

func run(version, ldflags string, platforms []string) error {
	if err := errors.Join(os.RemoveAll("dist"), os.Mkdir("dist", 0o755)); err != nil {
		return err
	}
	var sums strings.Builder
	for _, platform := range platforms {
		log.Println("building for", platform)
		name, archive, err := pack(version, ldflags, platform)
		if err == nil {
			err = os.WriteFile(filepath.Join("dist", name), archive, 0o644)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return os.WriteFile(filepath.Join("dist", "SHA256SUMS"), []byte(sums.String()), 0o644)
}

func pack(version, ldflags, platform string) (name string, archive []byte, err error) {
	system, architecture, _ := strings.Cut(platform, "/")
	top, err := os.MkdirTemp("", "fleetdeck-dist-")
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = os.RemoveAll(top) }()
	name = fmt.Sprintf("fleetdeck-%s-%s-%s", version, system, architecture)
	folder := filepath.Join(top, name)
	if err := addDocs(folder, version); err != nil {
		return "", nil, err
	}
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w "+ldflags, "-o", folder, ".")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture), os.Stderr
	if err := build.Run(); err != nil {
		return "", nil, err
	}
	var packed bytes.Buffer
	if system == "windows" {
		writer := zip.NewWriter(&packed)
		err = errors.Join(writer.AddFS(os.DirFS(top)), writer.Close())
		return name + ".zip", packed.Bytes(), err
	}
	compressor := gzip.NewWriter(&packed)
	writer := tar.NewWriter(compressor)
	err = errors.Join(
		os.Symlink("fleetdeck", filepath.Join(folder, "kubectl-fleetdeck")), os.Symlink("fleetdeck", filepath.Join(folder, "kubectl_complete-fleetdeck")),
		writer.AddFS(os.DirFS(top)), writer.Close(), compressor.Close(),
	)
	return name + ".tar.gz", packed.Bytes(), err
}

func addDocs(folder, version string) error {
	readme, err := os.ReadFile("README.md")
	root, in := cli.Command(), func(parts ...string) string { return filepath.Join(append([]string{folder}, parts...)...) }
	return errors.Join(err,
		os.MkdirAll(in("man"), 0o755), os.MkdirAll(in("completions"), 0o755),
		os.WriteFile(in("README.md"), readme, 0o644), os.CopyFS(in("docs"), os.DirFS("docs")), os.CopyFS(in("examples"), os.DirFS("examples")),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "fleetdeck " + version}, in("man")),
		root.GenBashCompletionFileV2(in("completions", "fleetdeck.bash"), true), root.GenZshCompletionFile(in("completions", "_fleetdeck")),
		root.GenFishCompletionFile(in("completions", "fleetdeck.fish"), true), root.GenPowerShellCompletionFileWithDesc(in("completions", "fleetdeck.ps1")),
	)
}
