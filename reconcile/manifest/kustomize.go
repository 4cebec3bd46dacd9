package manifest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/realpath"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/kustomize"
)

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

// kustomizeResult is the output of a build, or its errors.
type kustomizeResult struct {
	text   []byte
	faults []error
	// exceedsLimit says that the last of faults leaves no room for the rest of the bundle.
	exceedsLimit bool
}

// kustomizeRequest is a folder to build.
type kustomizeRequest struct {
	folder   string
	settings Kustomize
	options  Options
	// inputs is charged with the files that the build reads.
	inputs *yamldoc.Budget
	// decrypt must see each file that the build reads. It returns the plain text of one that SOPS has encrypted, and raw for
	// any other. Plain text must never reach the disk.
	decrypt func(path string, raw []byte) (plain []byte, wasEncrypted bool, err error)
}

// buildKustomization builds a folder. If ctx ends first it returns at once, and the build,
// which cannot be cancelled, runs on; the caller must then leave the request's inputs alone.
func buildKustomization(ctx context.Context, request kustomizeRequest) (result kustomizeResult, finished bool) {
	if ctx.Err() != nil {
		return kustomizeResult{}, false
	}
	paths := relativePathsFor(request.folder)
	decrypt := request.decrypt
	request.decrypt = func(path string, raw []byte) ([]byte, bool, error) { return decrypt(paths.shorten(path), raw) }
	done := make(chan kustomizeResult, 1)
	cached := &request.options.Cache.downloads
	set := cached.acquire()
	go async.Guard(func() {
		fetcher := &remotes{ctx: ctx, downloads: set}
		result := buildAndExplain(request.folder, newBuildDisk(request, fetcher))
		result.faults = reworded(result.faults, fetcher.withAddresses)
		result.faults = reworded(result.faults, paths.shorten)
		cached.release(set)
		done <- result
	})
	select {
	case <-ctx.Done():
		return kustomizeResult{}, false
	case result := <-done:
		return result, true
	}
}

func buildAndExplain(folder string, disk *buildDisk) kustomizeResult {
	if disk.root != "" {
		if err := rootBoundary(disk.root).check(realpath.Of(folder)); err != nil {
			return kustomizeResult{faults: []error{fmt.Errorf("%s: kustomize: %w", folder, err)}}
		}
	}
	files := disk.files
	text, err := kustomize.Build(disk, realpath.Of(folder), kustomize.Options{
		Scrub:         files.scrub,
		ReadsAnywhere: disk.root != "",
		CorrectOrigin: disk.standIns.correctOrigin,
	})
	switch {
	case disk.remotes.downloads.isRemoved(): // helm may have read half a chart
		return kustomizeResult{faults: []error{faultlist.Transient(fmt.Errorf("%s: kustomize: %w", folder, errCacheClosed))}}
	case files.overLimit != nil:
		return kustomizeResult{faults: []error{files.overLimit}, exceedsLimit: true}
	case len(files.refusals) > 0:
		return kustomizeResult{faults: files.refusals}
	case len(disk.refusals) > 0:
		return kustomizeResult{faults: disk.refusals}
	case err == nil:
		return kustomizeResult{text: text}
	}
	// Our own errors come first: they have the file and line that kustomize's message lacks.
	return kustomizeResult{faults: append(files.hints, explainBuildFailure(folder, disk, err))}
}

func explainBuildFailure(folder string, disk *buildDisk, err error) error {
	if match := outsideFolder.FindStringSubmatch(err.Error()); match != nil && disk.remotes.cloneOf(match[2]) == nil {
		if fault := folderBoundary(match[2]).check(realpath.Of(match[1])); fault != nil {
			return fmt.Errorf("%s: kustomize: %w", match[2], fault)
		}
	}
	message := disk.standIns.withAddresses(pluginConfig.ReplaceAllString(strings.TrimSpace(err.Error()), ""))
	fault := fmt.Errorf("%s: kustomize: %s", folder, disk.files.scrub(message))
	if remoteAddress.MatchString(err.Error()) {
		return faultlist.Transient(fault)
	}
	return fault
}

// reworded returns errors with other messages. Those that were transient stay so.
func reworded(faults []error, reword func(message string) string) []error {
	changed := slices.Clone(faults)
	for i, fault := range faults {
		message := reword(fault.Error())
		if message == fault.Error() {
			continue
		}
		changed[i] = errors.New(message)
		if faultlist.HasTransient(fault) {
			changed[i] = faultlist.Transient(changed[i])
		}
	}
	return changed
}

// outsideFolder matches where kustomize refuses a file by its own rule. It captures the file and the kustomization's folder.
var outsideFolder = regexp.MustCompile(`security; file '(.+?)' is not in or below '(.+?)'`)

// remoteAddress matches the message of a build that may have failed to fetch a file by itself, such as a patch.
var remoteAddress = regexp.MustCompile(`://|git(\.exe)? (fetch|submodule) `)

// pluginConfig matches where kustomize repeats a whole part of the kustomization before it comes to the cause.
var pluginConfig = regexp.MustCompile("(?s) with config: `\n.*?\n`")
