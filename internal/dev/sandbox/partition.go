package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"

	"fleetdeck/internal/k8s/kube"
)

// partitionMark is in the stored name of every namespace and node of a partition.
const partitionMark = "--part-"

// systemNamespaces are those with which a partition starts. The UID of kube-system tells it from other clusters.
const systemNamespaces = `{apiVersion: v1, kind: Namespace, metadata: {name: default}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
`

var (
	// collectionPath matches a list or a watch across namespaces, or of a cluster-scoped kind.
	collectionPath = regexp.MustCompile(`^/(api|apis/[^/]+)/[^/]+/[^/]+$`)
	// renamedKindPath matches the kinds whose objects are stored under another name.
	renamedKindPath = regexp.MustCompile(`^/api/v1/(namespaces|nodes)(/[^/]+(/status|/finalize)?)?$`)

	nameInPath          = regexp.MustCompile(`^(/api/v1/nodes|/(api|apis/[^/]+)/[^/]+/namespaces)/[^/]+`)
	namespaceInBody     = regexp.MustCompile(`"namespace": ?"[a-z0-9-]+`)
	nodeInBody          = regexp.MustCompile(`"nodeName": ?"[a-z0-9.-]+`)
	namespaceInSelector = regexp.MustCompile(`\.namespace==?[a-z0-9-]+`)
	protobufInAccept    = regexp.MustCompile(`application/vnd\.kubernetes\.protobuf[^,]*,`)
	nameInSelector      = regexp.MustCompile(`metadata\.name==?[a-z0-9.-]+`)
)

// Partition is a share of a server that its clients take for a cluster of its own, so that one server can stand for many.
// It has its own address, namespaces and nodes: a proxy adds a suffix to their names, and takes it out of the answers.
// All other cluster-scoped objects, such as CRDs, are those of the whole server. It understands only JSON.
type Partition struct {
	// Server reaches the partition. Stop and Start are for the whole server, and must not be called on it.
	*Server

	suffix string
	proxy  *httptest.Server
}

// NewPartition returns one that has only the namespaces default and kube-system. The caller closes it.
func NewPartition(ctx context.Context, s *Server, name string) (*Partition, error) {
	p := &Partition{suffix: partitionMark + strings.ToLower(rand.Text()[:8])}
	proxy, err := s.Proxy(p.forward)
	if err != nil {
		return nil, err
	}
	p.proxy = proxy
	p.Server = &Server{Name: name, Address: proxy.Listener.Addr().String(), sandbox: s.sandbox, id: s.id}
	p.Client, err = s.sandbox.adminClient(p.Address)
	if err == nil {
		err = p.Apply(ctx, ownUserAgent, systemNamespaces)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close stops listening. The partition's objects stay on the server.
func (p *Partition) Close() { closeAtOnce(p.proxy) }

// OwnName returns the name that the partition has for a namespace of the whole server, and whether that is one of its own.
func (p *Partition) OwnName(stored string) (name string, isOwn bool) {
	return strings.CutSuffix(stored, p.suffix)
}

func (p *Partition) forward(w http.ResponseWriter, request *http.Request, server http.Handler) {
	answer := &partitionAnswer{
		ResponseWriter: w,
		suffix:         []byte(p.suffix),
		isCollection:   request.Method == http.MethodGet && collectionPath.MatchString(request.URL.Path),
		isRenamedKind:  renamedKindPath.MatchString(request.URL.Path),
	}
	if err := p.addSuffixToBody(request, answer.isRenamedKind); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	p.addSuffixToURL(request, answer.isRenamedKind)
	request.Header.Set("Accept-Encoding", "identity")
	request.Header.Set("Accept", protobufInAccept.ReplaceAllString(request.Header.Get("Accept"), "")) // only JSON is rewritten
	server.ServeHTTP(answer, request)
	answer.finish()
}

func (p *Partition) addSuffixToURL(request *http.Request, isRenamedKind bool) {
	withSuffix := "${0}" + p.suffix
	request.URL.Path = nameInPath.ReplaceAllString(request.URL.Path, withSuffix)
	request.URL.RawPath = ""
	query := request.URL.Query()
	selector := namespaceInSelector.ReplaceAllString(query.Get("fieldSelector"), withSuffix)
	if isRenamedKind {
		selector = nameInSelector.ReplaceAllString(selector, withSuffix)
	}
	if selector != "" {
		query.Set("fieldSelector", selector)
		request.URL.RawQuery = query.Encode()
	}
}

func (p *Partition) addSuffixToBody(request *http.Request, isRenamedKind bool) error {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	body = namespaceInBody.ReplaceAll(body, []byte("${0}"+p.suffix))
	body = nodeInBody.ReplaceAll(body, []byte("${0}"+p.suffix))
	if isRenamedKind {
		body = p.renamed(body)
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	request.ContentLength = int64(len(body))
	return nil
}

// renamed adds the suffix to the name of an object. A body without a name, such as most patches, stays as it is.
func (p *Partition) renamed(body []byte) []byte {
	object, err := kube.Decode(body)
	if err != nil || object.GetName() == "" {
		return body
	}
	object.SetName(object.GetName() + p.suffix)
	return kube.JSON(object.Object)
}
