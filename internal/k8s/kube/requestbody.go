package kube

import (
	"bytes"
	"io"
)

// maxFrameSize is the default of HTTP/2. An API server allows sixteen times as much.
const maxFrameSize = 16 << 10

// requestBody gives its content in small parts. Each becomes a frame of HTTP/2, and
// a connection keeps a buffer for its largest frame for as long as it lasts.
type requestBody struct{ content *bytes.Reader }

func newRequestBody(content []byte) io.ReadCloser {
	return io.NopCloser(requestBody{content: bytes.NewReader(content)})
}

func (b requestBody) Read(into []byte) (int, error) {
	return b.content.Read(into[:min(len(into), maxFrameSize)])
}
