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
	// maxReturns is how often a chain of remote bases may come back to one repository.
	maxReturns = 5
)

// cloneKey tells clones apart.
type cloneKey struct {
	repository kustomize.Repository
	// returns counts how often a chain of remote bases has come back to the repository. Each time takes a clone of its own,
	// since kustomize refuses a base that lies above any folder which led to it.
	returns int
}

// clone is a repository on the disk.
type clone struct {
	repository kustomize.Repository
	folder     string
	// from is the clone that named it when the build last came to it, or nil.
	from *clone
}

// String names it for messages.
func (c *clone) String() string {
	address := secret.WithoutCredentials(c.repository.URL)
	if c.repository.Ref == kustomize.DefaultRef {
		return address
	}
	return address + "@" + c.repository.Ref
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
	return r.base(base, from) // the answer may be that of another build, and this one has to know its clones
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
	for earlier := from; earlier != nil; earlier = earlier.from {
		if earlier.repository == base.Repository {
			key.returns++
		}
	}
	if key.returns > maxReturns {
		return fetched{}, errors.New("remote bases name each other in a circle")
	}
	top, err := r.downloads.getFolder(r.ctx, key, base.Clone)
	if err != nil {
		return fetched{}, err
	}
	if r.cloneOf(top) == nil {
		r.clones = append(r.clones, &clone{repository: base.Repository, folder: top})
	}
	r.cloneOf(top).from = from
	folder := realpath.Of(filepath.Join(top, base.Folder))
	if info, err := os.Stat(folder); err != nil || !info.IsDir() || !isWithin(top, folder) {
		return fetched{}, fmt.Errorf("the repository has no folder %s", filepath.ToSlash(base.Folder))
	}
	return fetched{folder: folder}, nil
}

// withAddresses names each clone in a message by its repository, in place of its temporary folder.
func (r *remotes) withAddresses(message string) string {
	for _, used := range r.clones {
		message = strings.ReplaceAll(message, used.folder, used.String())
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
