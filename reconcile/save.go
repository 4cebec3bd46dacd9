package reconcile

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"slices"
	"time"

	"golang.org/x/crypto/argon2"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/manifest"
)

const (
	savedKind    = "FleetdeckPlan"
	savedVersion = 1
)

// planFile is the format of a saved plan, which docs/stored.md describes.
type planFile struct {
	Kind    string    `json:"kind"`
	Version int       `json:"version"`
	Created time.Time `json:"created"`
	User    string    `json:"user"`
	Commit  string    `json:"commit,omitempty"`
	// Folder is where relative paths were relative to.
	Folder   string             `json:"folder"`
	Allow    Consent            `json:"allow,omitempty"`
	Salt     string             `json:"salt"`
	Waves    []savedWave        `json:"waves,omitempty"`
	Units    []savedUnit        `json:"units"`
	Failures map[string]failure `json:"failures,omitempty"`
	Errors   []Problem          `json:"errors,omitempty"`
	// Objects are the masked manifests that operations refer to, by digest.
	Objects map[string]json.RawMessage `json:"objects"`
}

type savedWave struct {
	Name    string        `json:"name"`
	Members []string      `json:"clusters"`
	Batch   int           `json:"batch,omitempty"`
	Percent bool          `json:"percent,omitempty"`
	Timeout time.Duration `json:"timeoutNs,omitempty"`
	Soak    time.Duration `json:"soakNs,omitempty"`
}

type savedUnit struct {
	Member string `json:"cluster"`
	// Identity is hashed, because the identity itself keys the seal.
	Identity       string           `json:"identity"`
	Bundle         string           `json:"bundle,omitempty"`
	StateNamespace string           `json:"stateNamespace,omitempty"`
	Left           bool             `json:"left,omitempty"`
	Protected      bool             `json:"protected,omitempty"`
	Operations     []savedOperation `json:"operations,omitempty"`
	// Holds are the objects that change elsewhere and are as they should be here, for the health gates.
	Holds []savedAddress `json:"holds,omitempty"`
	// Source and Seal are there if any operation writes a Secret.
	Source *savedSource `json:"source,omitempty"`
	Seal   string       `json:"seal,omitempty"`
}

type savedAddress struct {
	key
	Version  string `json:"version"`
	Resource string `json:"resource"`
}

type savedOperation struct {
	savedAddress
	Action    Action   `json:"action"`
	Reason    string   `json:"reason,omitempty"`
	Needs     Consent  `json:"needs,omitempty"`
	Fields    []Field  `json:"fields,omitempty"`
	Object    string   `json:"object,omitempty"`
	Removal   removal  `json:"removal,omitempty"`
	Ignore    []string `json:"ignore,omitempty"`
	AwaitsCRD bool     `json:"awaitsCRD,omitempty"`
	From      string   `json:"handedOverFrom,omitempty"`
	// Live tells whether the object has been edited since: a digest or, for a Secret, its resource version.
	UID  types.UID `json:"uid,omitempty"`
	Live string    `json:"live,omitempty"`
}

type savedSource struct {
	Paths          []string    `json:"paths,omitempty"`
	Kustomizations []string    `json:"kustomizations,omitempty"`
	Stdin          bool        `json:"stdin,omitempty"`
	Chart          *savedChart `json:"chart,omitempty"`
	Patches        []string    `json:"patches,omitempty"`
	Namespace      string      `json:"namespace,omitempty"`
}

type savedChart struct {
	Path       string   `json:"path,omitempty"`
	Name       string   `json:"name,omitempty"`
	Repository string   `json:"repository,omitempty"`
	Version    string   `json:"version,omitempty"`
	Release    string   `json:"release"`
	Values     []string `json:"values,omitempty"`
}

// Save returns the plan as a file's content. It holds no credential and no value of a Secret.
func (p *Plan) Save() ([]byte, error) {
	folder, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	file := planFile{
		Kind: savedKind, Version: savedVersion, Created: time.Now().UTC().Truncate(time.Second), User: operatorName(), Commit: p.commit(), Folder: folder,
		Allow: p.allowed &^ AllowProtected, Salt: rand.Text(), Units: []savedUnit{}, Failures: p.failures, Errors: p.Errors, Objects: map[string]json.RawMessage{},
	}
	for _, w := range p.waves {
		if w.Name != "" {
			file.Waves = append(file.Waves, savedWave{w.Name, w.members, w.Batch, w.Percent, w.Timeout, w.Soak})
		}
	}
	changed := map[key]bool{}
	for _, c := range p.Changes {
		changed[c.steps[0].key] = len(file.Waves) > 0
	}
	sealer := newSealer(file.Salt)
	for _, u := range p.units {
		if saved := file.saveUnit(u, changed, sealer); len(saved.Operations)+len(saved.Holds) > 0 {
			file.Units = append(file.Units, saved)
		}
	}
	content, err := json.MarshalIndent(file, "", " ")
	return append(content, '\n'), err
}

func (w *want) address() savedAddress {
	return savedAddress{w.key, w.resource.Version, w.resource.Resource}
}

func (op *operation) writesSecret() bool {
	return op.action != Blocked && op.object != nil && secret.Is(op.object.Object)
}

// liveMark must not be a digest for a Secret, whose values could be guessed from one.
func (op *operation) liveMark() string {
	if op.groupKind() == secretKind || op.guard.uid == "" {
		return op.guard.version
	}
	return hex.EncodeToString(op.guard.content[:])
}

func (f *planFile) saveUnit(u *unit, changed map[key]bool, sealer *sealer) savedUnit {
	saved := savedUnit{
		Member: u.member.Name, Identity: hashedIdentity(f.Salt, u.member.Identity), Bundle: u.name(),
		StateNamespace: u.bundle.StateNamespace, Left: !u.targeted, Protected: u.protected(),
	}
	changed = maps.Clone(changed)
	var secrets []digest
	for _, op := range u.operations {
		entry := savedOperation{
			savedAddress: op.address(), Action: op.action, Reason: op.reason, Needs: op.needs, Fields: op.fields, Removal: op.removal,
			Ignore: op.ignore, AwaitsCRD: op.awaitsCRD, From: op.from, UID: op.guard.uid, Live: op.liveMark(),
		}
		if op.object != nil && op.action != Blocked {
			object := secret.Mask(op.object.Object)
			sum := digestOf(object)
			entry.Object = hex.EncodeToString(sum[:])
			f.Objects[entry.Object] = kube.JSON(object)
		}
		if op.writesSecret() {
			secrets = append(secrets, op.digest)
		}
		saved.Operations, changed[op.key] = append(saved.Operations, entry), false
	}
	for _, w := range u.wants {
		if changed[w.key] && w.removal == "" && u.err == nil {
			saved.Holds = append(saved.Holds, w.address())
		}
	}
	if len(secrets) > 0 {
		saved.Source, saved.Seal = u.savedSource(), sealer.seal(u.member.Identity, secrets)
	}
	return saved
}

func (u *unit) savedSource() *savedSource {
	from, v := u.bundle.Manifests, u.bundle.variantFor(u.aliases)
	source := &savedSource{Paths: from.Paths, Kustomizations: from.Kustomizations, Stdin: from.Text != nil, Patches: v.Patches, Namespace: u.bundle.Namespace}
	if from.Chart != nil {
		source.Chart = new(savedChart(*from.Chart))
		source.Chart.Values = slices.Concat(from.Chart.Values, v.Values)
		source.Chart.Repository, source.Chart.Name = withoutPassword(from.Chart.Repository), withoutPassword(from.Chart.Name)
	}
	return source
}

func withoutPassword(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User == nil {
		return address
	}
	parsed.User = nil
	return parsed.String()
}

func (s *savedSource) bundle(name string, stdin []byte, locate func(string) string) Bundle {
	all := func(paths []string) (located []string) {
		for _, path := range paths {
			located = append(located, locate(path))
		}
		return located
	}
	bundle := Bundle{Name: name, Namespace: s.Namespace, Manifests: manifest.Source{Paths: all(s.Paths), Kustomizations: all(s.Kustomizations)}, Overrides: []Override{{Patches: all(s.Patches)}}}
	if s.Stdin {
		bundle.Manifests.Text = stdin
	}
	if s.Chart != nil {
		chart := manifest.Chart(*s.Chart)
		if chart.Values = all(chart.Values); chart.Path != "" {
			chart.Path = locate(chart.Path)
		}
		bundle.Manifests.Chart = &chart
	}
	return bundle
}

func hashedIdentity(salt, identity string) string {
	sum := sha256.Sum256([]byte(salt + identity))
	return hex.EncodeToString(sum[:])
}

// sealer lets Secrets be recognised without being guessed. A guess costs one Argon2id
// hash, covers all of a bundle's changed Secrets at once, and needs the cluster's identity, which the file does not give.
type sealer struct {
	salt      string
	stretched map[digest][]byte
}

func newSealer(salt string) *sealer { return &sealer{salt, map[digest][]byte{}} }

func (s *sealer) seal(identity string, secrets []digest) string {
	all := digestOf(secrets)
	if s.stretched[all] == nil {
		s.stretched[all] = argon2.IDKey(all[:], []byte(s.salt), 3, 64<<10, 4, 32)
	}
	mac := hmac.New(sha256.New, []byte(identity))
	mac.Write(s.stretched[all])
	return hex.EncodeToString(mac.Sum(nil))
}
