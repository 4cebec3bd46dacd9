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
	if err := os.RemoveAll("dist"); err != nil {
		return err
	}
	if err := os.Mkdir("dist", 0o755); err != nil {
		return err
	}
	var checksums strings.Builder
	for _, platform := range platforms {
		log.Println("building for", platform)
		goos, goarch, _ := strings.Cut(platform, "/")
		name, archive, err := release{version: version, ldflags: ldflags, goos: goos, goarch: goarch}.buildArchive()
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		if err := os.WriteFile(filepath.Join("dist", name), archive, 0o644); err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return os.WriteFile(filepath.Join("dist", "SHA256SUMS"), []byte(checksums.String()), 0o644)
}

// release is one version for one platform.
type release struct{ version, ldflags, goos, goarch string }

// buildArchive returns the file name and the content of the archive, which holds one folder.
func (r release) buildArchive() (fileName string, archive []byte, err error) {
	root, err := os.MkdirTemp("", "fleetdeck-dist-")
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = os.RemoveAll(root) }()
	name := fmt.Sprintf("fleetdeck-%s-%s-%s", r.version, r.goos, r.goarch)
	folder := filepath.Join(root, name)
	if err := r.addDocs(folder); err != nil {
		return "", nil, err
	}
	if err := r.addBinary(folder); err != nil {
		return "", nil, err
	}
	if r.goos == "windows" {
		archive, err = zipFolder(root)
		return name + ".zip", archive, err
	}
	if err := addKubectlPluginLinks(folder); err != nil {
		return "", nil, err
	}
	archive, err = tarFolder(root)
	return name + ".tar.gz", archive, err
}

// addDocs creates the folder, with the manual, the examples, the man pages and the shell completions.
func (r release) addDocs(folder string) error {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		return err
	}
	command := cli.Command()
	manPages := filepath.Join(folder, "man")
	completions := filepath.Join(folder, "completions")
	return errors.Join(
		os.MkdirAll(manPages, 0o755),
		os.MkdirAll(completions, 0o755),
		os.WriteFile(filepath.Join(folder, "README.md"), readme, 0o644),
		os.CopyFS(filepath.Join(folder, "docs"), os.DirFS("docs")),
		os.CopyFS(filepath.Join(folder, "examples"), os.DirFS("examples")),
		doc.GenManTree(command, &doc.GenManHeader{Section: "1", Source: "fleetdeck " + r.version}, manPages),
		command.GenBashCompletionFileV2(filepath.Join(completions, "fleetdeck.bash"), true),
		command.GenZshCompletionFile(filepath.Join(completions, "_fleetdeck")),
		command.GenFishCompletionFile(filepath.Join(completions, "fleetdeck.fish"), true),
		command.GenPowerShellCompletionFileWithDesc(filepath.Join(completions, "fleetdeck.ps1")),
	)
}

func (r release) addBinary(folder string) error {
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w "+r.ldflags, "-o", folder, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+r.goos, "GOARCH="+r.goarch)
	build.Stderr = os.Stderr
	return build.Run()
}

// addKubectlPluginLinks adds the names under which kubectl finds the binary as a plugin, and completes its arguments.
func addKubectlPluginLinks(folder string) error {
	for _, name := range []string{"kubectl-fleetdeck", "kubectl_complete-fleetdeck"} {
		if err := os.Symlink("fleetdeck", filepath.Join(folder, name)); err != nil {
			return err
		}
	}
	return nil
}

func zipFolder(folder string) ([]byte, error) {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	if err := writer.AddFS(os.DirFS(folder)); err != nil {
		return nil, err
	}
	err := writer.Close()
	return archive.Bytes(), err
}

// tarFolder returns the content of a folder as a gzipped tar file.
func tarFolder(folder string) ([]byte, error) {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressor)
	if err := writer.AddFS(os.DirFS(folder)); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	err := compressor.Close()
	return archive.Bytes(), err
}
