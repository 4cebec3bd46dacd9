package kube

import (
	"context"
	"maps"
	"net/url"
)

// EachListed visits a collection, and holds only one page at a time. The request's query gives the size of a page.
func EachListed[T any](ctx context.Context, client Client, request Request, visit func(*T)) error {
	query := url.Values{}
	maps.Copy(query, request.Query)
	request.Query = query
	for {
		page, err := Into[Page[T]](ctx, client, request)
		if err != nil {
			return err
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if page.Metadata.Continue == "" {
			return nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}
