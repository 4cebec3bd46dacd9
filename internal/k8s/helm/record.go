package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	releasecommon "helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"

	"fleetdeck/internal/k8s/kube"
)

const (
	// maxUnpackedSize bounds the memory that a damaged record can take.
	maxUnpackedSize = 64 << 20
	// MaxRecordSize is what a Secret can hold, less room for a longer status and description.
	MaxRecordSize = corev1.MaxSecretSize - 2<<10
	noteVersion   = 1
)

// ErrNotARecord is the error for any record that cannot be decoded. It gives no detail, since a record holds
// the release's values and Secrets.
var ErrNotARecord = errors.New("its record is not in the format of Helm 3 or 4, or is too large")

// ID names a release in a cluster. Inventories, revisions and saved plans store it.
type ID struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// String gives "shop/web".
func (id ID) String() string { return id.Namespace + "/" + id.Name }

// Validate returns an error for a release name that Helm would refuse.
func (id ID) Validate() error {
	if chartutil.ValidateReleaseName(id.Name) != nil {
		return fmt.Errorf("release %q must be at most 53 lower-case letters, digits, dots and hyphens", id.Name)
	}
	return nil
}

// Status is that of one revision, such as "deployed" or "pending-upgrade".
type Status = releasecommon.Status

// The statuses that are told apart.
const (
	Deployed     = releasecommon.StatusDeployed
	Superseded   = releasecommon.StatusSuperseded
	Failed       = releasecommon.StatusFailed
	Uninstalling = releasecommon.StatusUninstalling
	Uninstalled  = releasecommon.StatusUninstalled
)

// Record is one revision of a release, in Helm's format.
type Record struct {
	Name      string          `json:"name"`
	Namespace string          `json:"namespace"`
	Revision  int             `json:"version"`
	Info      release.Info    `json:"info"`
	Chart     json.RawMessage `json:"chart,omitempty"`
	Values    map[string]any  `json:"config,omitempty"`
	Manifest  string          `json:"manifest,omitempty"`
	Hooks     []*Hook         `json:"hooks,omitempty"`
	// ApplyMethod decides how Helm 4 writes the next revision, and how it goes back to this one.
	ApplyMethod release.ApplyMethod `json:"apply_method,omitempty"`
	// Note is fleetdeck's. Helm passes over it, and drops it when it writes the record again.
	Note Note `json:"fleetdeck"`
}

// Note is fleetdeck's addition to a record: the run that wrote it, and the inputs of its manifest. A note of an unknown
// version is ignored, and the record then counts as Helm's.
type Note struct {
	Version int `json:"version"`
	// Run is the one that has written the record.
	Run string `json:"run,omitempty"`
	// Inputs is a digest of the chart and the values.
	Inputs string `json:"inputs,omitempty"`
	// Cluster is a digest of the version and the APIs. It is empty if the manifest rests on more,
	// such as a patch, or an object that the chart looks up and does not make itself.
	Cluster string `json:"cluster,omitempty"`
	// LookedUp names the objects that the chart looks up and makes itself.
	LookedUp []string `json:"lookedUp,omitempty"`
}

// NewRecord returns a revision that has yet to be given its status and its times. manifest is the output's, with any patches.
func NewRecord(output *Output, manifest string, revision int, note Note) *Record {
	chart := output.Chart
	return &Record{
		Name:      chart.Release.Name,
		Namespace: chart.Release.Namespace,
		Revision:  revision,
		Info:      release.Info{Notes: output.Notes},
		Chart:     chart.encoded(),
		Values:    chart.Values,
		Manifest:  manifest,
		Hooks:     output.Hooks,
		Note:      note,
	}
}

// Decode reads the key "release" of a Secret's data, or of a ConfigMap's.
func Decode(data []byte) (*Record, error) {
	content, err := base64.StdEncoding.AppendDecode(nil, data)
	if err != nil {
		return nil, ErrNotARecord
	}
	var reader io.Reader = bytes.NewReader(content)
	if unzipped, err := gzip.NewReader(bytes.NewReader(content)); err == nil { // early releases of Helm did not compress
		reader = unzipped
	}
	record := &Record{}
	if err := json.NewDecoder(io.LimitReader(reader, maxUnpackedSize)).Decode(record); err != nil {
		return nil, ErrNotARecord
	}
	for _, hook := range record.Hooks {
		if hook == nil {
			return nil, ErrNotARecord
		}
	}
	if record.Note.Version != noteVersion {
		record.Note = Note{}
	}
	return record, nil
}

// Encode is the reverse of Decode. It marks the revision as applied on the client's side. Helm 4 then writes
// with patches, as Helm 3 does, where a server-side apply would conflict with the fields that fleetdeck owns.
func (r *Record) Encode() []byte {
	stored := *r
	stored.ApplyMethod = release.ApplyMethodClientSideApply
	stored.Note.Version = noteVersion
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // as Helm, so that what it has stored fits again
	_, _ = writer.Write(kube.JSON(stored))                          // a buffer cannot fail
	_ = writer.Close()
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes())
}

// SizeIfTooLarge returns the size of a record that no Secret can hold, and otherwise 0.
func (r *Record) SizeIfTooLarge() int {
	if base64.StdEncoding.EncodedLen(len(kube.JSON(r))) <= MaxRecordSize { // it fits even unpacked
		return 0
	}
	if size := len(r.Encode()); size > MaxRecordSize {
		return size
	}
	return 0
}

// IsAppliedServerSide reports whether Helm 4 would go back to the revision with a server-side apply.
func (r *Record) IsAppliedServerSide() bool {
	return r.ApplyMethod == release.ApplyMethodServerSideApply
}

// Begun returns a copy of the record as Helm stores it before an action's first write. previous may be nil.
func (r *Record) Begun(action Action, previous *Record, now time.Time) *Record {
	begun := r.WithStatus(Status("pending-"+action), "Preparing "+string(action))
	begun.Info.FirstDeployed = now
	begun.Info.LastDeployed = now
	begun.Info.Deleted = time.Time{}
	if previous != nil && action != Install {
		begun.Info.FirstDeployed = previous.Info.FirstDeployed
	}
	return begun
}

// WithStatus returns a copy of the record.
func (r *Record) WithStatus(status Status, description string) *Record {
	changed := *r
	changed.Info.Status = status
	changed.Info.Description = description
	return &changed
}

// WithHookRun returns a copy of the record that says how one of its hooks has just ended.
func (r *Record) WithHookRun(ran *Hook, started time.Time, succeeded bool) *Record {
	changed := *r
	changed.Hooks = slices.Clone(r.Hooks)
	for i, hook := range r.Hooks {
		if hook.Path != ran.Path || hook.Manifest != ran.Manifest {
			continue
		}
		noted := *hook
		noted.LastRun = release.HookExecution{StartedAt: started, CompletedAt: time.Now(), Phase: release.HookPhaseFailed}
		if succeeded {
			noted.LastRun.Phase = release.HookPhaseSucceeded
		}
		changed.Hooks[i] = &noted
	}
	return &changed
}

// Describe reads the record's chart.
func (r *Record) Describe() Description {
	var chart chartv2.Chart
	_ = json.Unmarshal(r.Chart, &chart) // one that cannot be read is described as another than any
	return describe(&chart, r.Values)
}

// ChartName gives the name and versions of the record's chart, at less cost than Describe.
func (r *Record) ChartName() ChartName {
	var chart struct {
		Metadata ChartName `json:"metadata"`
	}
	_ = json.Unmarshal(r.Chart, &chart) // one that cannot be read has no name
	return chart.Metadata
}
