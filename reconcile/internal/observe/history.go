package observe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// History is a release as one member has it. It is never changed.
type History struct {
	helm.Heads
	// Newest is the record of Heads.Last, and Running that of Heads.Current. They may be the same, and each may be nil.
	Newest, Running *Revision
	// Reading detects later changes: it is outdated as soon as anyone writes one of the release's records.
	Reading Reading
}

// Revisions returns Running and Newest, each once if there is one.
func (h *History) Revisions() []*Revision {
	switch {
	case h.Newest == nil:
		return nil
	case h.Running == nil || h.Running == h.Newest:
		return []*Revision{h.Newest}
	}
	return []*Revision{h.Running, h.Newest}
}

// IsLastWrittenByHelm reports whether the release has a record, and the newest was last written by Helm and not by a run.
func (h *History) IsLastWrittenByHelm() bool { return h.Newest != nil && h.Newest.Note.Run == "" }

// Revision is a record without its chart and its values, which are large.
type Revision struct {
	*helm.Record
	Description helm.Description
	// ManifestDigest tells manifests apart.
	ManifestDigest object.Digest
}

// Summarise returns the Revision of a record.
func Summarise(record *helm.Record) *Revision {
	light := *record
	light.Chart = nil
	light.Values = nil
	return &Revision{Record: &light, Description: record.Describe(), ManifestDigest: object.DigestOf(record.Manifest)}
}

func recordsRequest(id helm.ID) Request {
	storage := helm.Storage{Release: id}
	return Request{Collection: storage.Collection(), Selector: storage.Selector(), MetadataOnly: true}
}

func headsIn(id helm.ID, found *answer) (helm.Heads, error) {
	if found.err != nil {
		return nil, fmt.Errorf("release %s: its records cannot be listed: %w", id, found.err)
	}
	var page kube.Page[metav1.PartialObjectMetadata]
	_ = json.Unmarshal(found.body, &page) // it has been decoded before, unless it is empty
	return helm.HeadsOf(page.Items), nil
}

func readHistory(ctx context.Context, storage helm.Storage, found *answer) (*History, error) {
	heads, err := headsIn(storage.Release, found)
	if err != nil {
		return nil, err
	}
	history := &History{Heads: heads}
	history.Reading = Reading{Request: recordsRequest(storage.Release), State: found.state}
	history.Reading.Subject = "Helm release " + storage.Release.String()
	if len(heads) == 0 {
		return history, nil
	}
	newest, err := readRecord(ctx, storage, heads.Last())
	if err != nil {
		return nil, err
	}
	history.Newest = Summarise(newest)
	switch current := heads.Current(); current.Revision {
	case 0:
	case heads.Last().Revision:
		history.Running = history.Newest
	default:
		running, err := readRecord(ctx, storage, current)
		if err != nil {
			return nil, err
		}
		history.Running = Summarise(running)
	}
	return history, nil
}

func readRecord(ctx context.Context, storage helm.Storage, head helm.Head) (*helm.Record, error) {
	record, err := storage.Read(ctx, head)
	switch {
	case errors.Is(err, helm.ErrNotARecord):
		const damaged = "release %s, revision %d: %w; restore or delete Secret %s"
		return nil, fmt.Errorf(damaged, storage.Release, head.Revision, err, head.Metadata.Name)
	case err != nil:
		return nil, fmt.Errorf("release %s, revision %d: %w", storage.Release, head.Revision, markIfTransient(err))
	}
	return record, nil
}
