package kube

import "context"

// EachListed visits a collection, and holds only one page at a time. The request's query may set the size of a page.
func EachListed[T any](ctx context.Context, client Client, request Request, visit func(*T)) error {
	request.Query = withDefault(request.Query, "limit", listPageSize)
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
		request.Query.Set("continue", page.Metadata.Continue)
	}
}
