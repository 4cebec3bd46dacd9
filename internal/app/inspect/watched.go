package inspect

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/kube"
)

// watched holds what is kept of each object of a collection.
type watched[T any] struct {
	items    map[types.UID]T
	isListed bool
	// err is why the items may be out of date. The next list clears it.
	err error
}

// watch returns a Watch, still without a path, that keeps the items up to date. It makes each change through update.
// read returns what to keep of an object, if anything.
func (w *watched[T]) watch(update func(change func()), read func(json.RawMessage) (types.UID, T, bool)) kube.Watch {
	return kube.Watch{
		Listed: func(objects []json.RawMessage) {
			items := map[types.UID]T{}
			for _, object := range objects {
				if uid, item, isKept := read(object); isKept {
					items[uid] = item
				}
			}
			update(func() { w.replace(items) })
		},
		Changed: func(object json.RawMessage, deleted bool) {
			uid, item, isKept := read(object)
			update(func() {
				if isKept && !deleted {
					w.items[uid] = item
				} else {
					delete(w.items, uid)
				}
			})
		},
		Failed: func(err error) { update(func() { w.err = err }) },
	}
}

func (w *watched[T]) replace(items map[types.UID]T) {
	w.items = items
	w.isListed = true
	w.err = nil
}

func (w *watched[T]) isAwaited() bool { return !w.isListed && w.err == nil }
