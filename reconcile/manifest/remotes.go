package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"fleetdeck/internal/base/realpath"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/k8s/kustomize"
	"fleetdeck/internal/k8s/secret"
)

const (
	remoteFileTimeout = 2 * time.Minute
	// maxSelfReferences is how often in a row a remote base may name its own repository.
	maxSelfReferences = 5
)

// cloneKey tells clones apart.
type cloneKey struct {
	repository kustomize.Repository
	// selfReferences counts how often in a row the repository has named itself. Each time takes a clone of its own,
	// since kustomize refuses a base that lies above the folder which names it.
	selfReferences int
}

// clone is a repository on the disk.
type clone struct {
	cloneKey
	folder string
}

// The keys of downloads other than clones.
type (
	fileKey       struct{ address string }
	fileOrBaseKey struct{ address string }
)

// remotes gets the remote bases and files of one build.
type remotes struct {
	ctx       context.Context
	downloads *downloadSet
	// clones are those that the build has used.
	clones []*clone
}

// cloneOf returns the clone that holds a real path, or nil.
func (r *remotes) cloneOf(path string) *clone {
	for _, used := range r.clones {
		if isWithin(used.folder, path) {
			return used
		}
	}
	return nil
}

// fileOrBase fetches an entry of resources. from is the clone that has the entry, or nil.
func (r *remotes) fileOrBase(address string, from *clone) (fetched, error) {
	base, mayBeBase := kustomize.ParseRemoteBase(address)
	location, _, _ := strings.Cut(address, "?")
	switch {
	case !isRemoteFile(address):
		return r.base(base, from)
	case !mayBeBase || isManifestName(location):
		return r.file(address)
	}
	// Only the server can tell. That it is a base is kept only once the clone has succeeded.
	answer, err := r.downloads.get(r.ctx, fileOrBaseKey{address}, func(ctx context.Context) (fetched, error) {
		text, err := getFile(ctx, address)
		if err == nil && kustomize.HoldsObjects(text) {
			return fetched{text: text}, nil
		}
		return r.base(base, from)
	})
	if err != nil || answer.folder == "" {
		return answer, err
	}
	return r.base(base, from)
}

func (r *remotes) file(address string) (fetched, error) {
	return r.downloads.get(r.ctx, fileKey{address}, func(ctx context.Context) (fetched, error) {
		text, err := getFile(ctx, address)
		return fetched{text: text}, err
	})
}

// base returns the real path of a remote base.
func (r *remotes) base(base kustomize.RemoteBase, from *clone) (fetched, error) {
	key := cloneKey{repository: base.Repository}
	if from != nil && from.repository == base.Repository {
		key.selfReferences = from.selfReferences + 1
	}
	if key.selfReferences > maxSelfReferences {
		return fetched{}, errors.New("remote bases name each other in a circle")
	}
	top, err := r.downloads.getFolder(r.ctx, key, base.Clone)
	if err != nil {
		return fetched{}, err
	}
	if r.cloneOf(top) == nil {
		r.clones = append(r.clones, &clone{cloneKey: key, folder: top})
	}
	folder := realpath.Of(filepath.Join(top, base.Folder))
	if info, err := os.Stat(folder); err != nil || !info.IsDir() || !isWithin(top, folder) {
		return fetched{}, fmt.Errorf("the repository has no folder %s", filepath.ToSlash(base.Folder))
	}
	return fetched{folder: folder}, nil
}

// withAddresses names each clone in a message by its repository, in place of its temporary folder.
func (r *remotes) withAddresses(message string) string {
	for _, used := range r.clones {
		message = strings.ReplaceAll(message, used.folder, secret.WithoutCredentials(used.repository.URL))
	}
	return message
}

func getFile(ctx context.Context, address string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, remoteFileTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("the server answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, textfile.MaxSize+1))
	if len(text) > textfile.MaxSize {
		return nil, errors.New("it is larger than the limit of 64 MiB")
	}
	return text, err
}

// explainFetch gives the error of a fetch without the credentials in its address.
func explainFetch(address string, err error) error {
	sensitive := &secret.Values{}
	sensitive.AddAddress(address)
	return fmt.Errorf("cannot fetch %s: %s", secret.WithoutCredentials(address), sensitive.Scrub(err.Error()))
}
