package manifest

import (
	"context"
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
	done := make(chan kustomizeResult, 1)
	go async.Guard(func() { done <- buildAndExplain(request.folder, newObservedDisk(request)) })
	select {
	case <-ctx.Done():
		return kustomizeResult{}, false
	case result := <-done:
		return result, true
	}
}

func buildAndExplain(folder string, disk *observedDisk) kustomizeResult {
	text, err := kustomize.Build(disk, realpath.Of(folder), disk.scrub)
	switch {
	case disk.overLimit != nil:
		return kustomizeResult{faults: []error{disk.overLimit}, exceedsLimit: true}
	case len(disk.refusals) > 0:
		return kustomizeResult{faults: disk.refusals}
	case err == nil:
		return kustomizeResult{text: text}
	}
	message := disk.scrub(pluginConfig.ReplaceAllString(strings.TrimSpace(err.Error()), ""))
	fault := fmt.Errorf("%s: kustomize: %s", folder, message)
	if remoteAddress.MatchString(err.Error()) {
		fault = faultlist.Transient(fault)
	}
	// Our own errors come first: they have the file and line that kustomize's message lacks.
	return kustomizeResult{faults: append(disk.hints, fault)}
}

// remoteAddress matches the message of a build that may have failed to fetch a remote base or file.
var remoteAddress = regexp.MustCompile(`://|git(\.exe)? (fetch|submodule) `)

// pluginConfig matches where kustomize repeats a whole part of the kustomization before it comes to the cause.
var pluginConfig = regexp.MustCompile("(?s) with config: `\n.*?\n`")
