package diff

import (
	"crypto/sha256"
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/shared"
	"fleetdeck/internal/k8s/kube"
)

// minSharedSize is from how many bytes on a text takes more memory than its place in the pool.
const minSharedSize = 256

var texts shared.Pool[[sha256.Size]byte, []byte]

// shareText returns the one copy of a text that all operations hold. It stays that copy while the pointer is kept.
func shareText(text []byte) *[]byte {
	if len(text) < minSharedSize {
		return &text
	}
	return texts.Share(sha256.Sum256(text), &text)
}

// keptObject is a live object that outlasts its comparison. Its metadata differs on each member, and the rest is shared.
type keptObject struct {
	metadata json.RawMessage
	rest     *[]byte
}

func keepObject(content map[string]any) *keptObject {
	rest := maps.Clone(content)
	delete(rest, "metadata")
	return &keptObject{metadata: kube.JSON(content["metadata"]), rest: shareText(kube.JSON(rest))}
}

// encoded returns the whole object as JSON. A nil one has none.
func (o *keptObject) encoded() []byte {
	if o == nil {
		return nil
	}
	var parts map[string]json.RawMessage
	_ = json.Unmarshal(*o.rest, &parts) // it was encoded here
	parts["metadata"] = o.metadata
	return kube.JSON(parts)
}

// decoded returns the whole object, or nil for a nil one.
func (o *keptObject) decoded() *unstructured.Unstructured {
	whole, _ := kube.Decode(o.encoded())
	return whole
}
