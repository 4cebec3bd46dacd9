package fleet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
)

// maxRefusalBytes is how much is read of the body of a rejection or a redirect.
const maxRefusalBytes = 64 << 10

// responseBody ends its request when it is closed, and says why if the request ended before.
type responseBody struct {
	io.ReadCloser
	ctx     context.Context
	onClose func()
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		err = preferCause(b.ctx, err)
	}
	return n, err
}

func (b *responseBody) Close() error {
	defer b.onClose()
	return b.ReadCloser.Close()
}

// detachBody ends the request of a short response, whose body can still be read afterwards. It also returns that body.
func detachBody(response *http.Response) []byte {
	content, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // the status code says enough
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(content))
	return content
}

// rewound returns a copy of a request that has been sent, to send it again.
func rewound(request *http.Request) (*http.Request, error) {
	again := request.Clone(request.Context())
	if request.Body == nil || request.Body == http.NoBody {
		return again, nil
	}
	if request.GetBody == nil {
		return nil, errors.New("the request's body cannot be sent twice")
	}
	var err error
	again.Body, err = request.GetBody()
	return again, err
}
