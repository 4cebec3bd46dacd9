package inspect

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// tableMediaType asks a server for the columns that kubectl get prints. An extension server may have none, and send objects.
const tableMediaType = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"

// NameHeading is that of the column with the objects' names. Most tables have it.
const NameHeading = "NAME"

// Listed is one row of a server's table. Its Ref has the API version in which it was read.
type Listed struct {
	Ref
	// Headings are those of its Page, and Cells has one text for each.
	Headings, Cells []string
}

// CellsUnder returns a text for each of some headings. It is empty for a column that the row's server does not have.
func (l Listed) CellsUnder(headings []string) []string {
	cells := make([]string, len(headings))
	for i, heading := range headings {
		if column := slices.Index(l.Headings, heading); column >= 0 {
			cells[i] = l.Cells[column]
		}
	}
	return cells
}

// MergeHeadings adds the headings that merged lacks, each after the one that it follows in more.
func MergeHeadings(merged, more []string) []string {
	next := 0
	for _, heading := range more {
		if !slices.Contains(merged, heading) {
			merged = slices.Insert(merged, next, heading)
		}
		next = slices.Index(merged, heading) + 1
	}
	return merged
}

// Position is where a page of a table starts. The zero value is the start of the table.
type Position struct {
	// path counts the namespaces that have been read, on a member whose credentials work only in some.
	path          int
	continueToken string
}

// Page is a part of one member's table of one kind.
type Page struct {
	// Headings are in upper case, and no two are equal.
	Headings []string
	Rows     []Listed
	Next     Position
}

// HasMore reports whether another page follows, at Next.
func (p Page) HasMore() bool { return p.Next != Position{} }

// List returns a page of about limit objects of a kind, in the columns that the server chooses.
// The namespace and the name of ref narrow the list, unless they are empty. Beside an error it returns what it has read.
func List(ctx context.Context, member *fleet.Member, ref Ref, limit int, from Position) (Page, error) {
	kind, err := servedKind(member, ref)
	if err != nil {
		return Page{}, err
	}
	if !kind.Namespaced {
		ref.Namespace = ""
	}
	ref.GroupVersionKind = kind.GroupVersionKind
	client := kube.Client{Transport: member}
	if namesOneObject := ref.Name != "" && (ref.Namespace != "" || !kind.Namespaced); namesOneObject {
		page, err := readTable(ctx, client, ref, kube.Path(kind.Resource, ref.Namespace, ref.Name), url.Values{})
		if kube.IsMissingObject(err) {
			return Page{}, nil
		}
		return page, err
	}
	return listPaths(ctx, client, ref, client.CollectionPaths(kube.Path(kind.Resource, ref.Namespace, "")), limit, from)
}

// listPaths reads collections one after the other, until it has limit rows or has read all.
func listPaths(ctx context.Context, client kube.Client, ref Ref, paths []string, limit int, at Position) (Page, error) {
	var page Page
	for at.path < len(paths) {
		if len(page.Rows) >= limit {
			page.Next = at
			break
		}
		query := url.Values{"limit": {strconv.Itoa(limit)}, "continue": {at.continueToken}}
		if ref.Name != "" {
			maps.Copy(query, kube.Named(ref.Name))
		}
		part, err := readTable(ctx, client, ref, paths[at.path], query)
		if err != nil {
			return page, err
		}
		page.Headings = MergeHeadings(page.Headings, part.Headings)
		page.Rows = append(page.Rows, part.Rows...)
		at.continueToken = part.Next.continueToken
		if at.continueToken == "" {
			at.path++
		}
	}
	return page, nil
}

// readTable reads one answer, and takes decrypted values out of its cells.
func readTable(ctx context.Context, client kube.Client, ref Ref, path string, query url.Values) (Page, error) {
	table, err := requestTable(ctx, client, path, query)
	objects := objectsOf(table)
	if slices.ContainsFunc(objects, hasDecryptedValues) { // a row has only metadata, which does not tell what to hide
		query.Set("includeObject", string(metav1.IncludeObject))
		table, err = requestTable(ctx, client, path, query)
		objects = objectsOf(table)
	}
	page := Page{Next: Position{continueToken: table.Continue}}
	var shownColumns []int
	for i, column := range table.ColumnDefinitions {
		if column.Priority == 0 { // kubectl shows the others only with -o wide
			shownColumns = append(shownColumns, i)
			page.Headings = append(page.Headings, unusedHeading(page.Headings, strings.ToUpper(column.Name)))
		}
	}
	for i, row := range table.Rows {
		listed := newListed(ref.GroupVersionKind, row, objects[i], shownColumns)
		listed.Headings = page.Headings
		if ref.Name == "" || listed.Name == ref.Name { // an extension server may ignore the selector
			page.Rows = append(page.Rows, listed)
		}
	}
	return page, err
}

// requestTable returns the server's table, or else a table of the names of the objects that it has sent in its place.
func requestTable(ctx context.Context, client kube.Client, path string, query url.Values) (metav1.Table, error) {
	response, err := client.Do(ctx, kube.Request{Path: path, Accept: tableMediaType, Query: query})
	if err != nil {
		return metav1.Table{}, err
	}
	var table metav1.Table
	err = utiljson.Unmarshal(response.Body, &table)
	if err == nil && table.GroupVersionKind() == metav1.SchemeGroupVersion.WithKind("Table") {
		return table, nil
	}
	var objects unstructured.UnstructuredList
	if err := objects.UnmarshalJSON(response.Body); err != nil {
		return metav1.Table{}, fmt.Errorf("the answer to %s is not what an API server sends", path)
	}
	if single := (unstructured.Unstructured{Object: objects.Object}); single.GetName() != "" {
		objects.Items = []unstructured.Unstructured{single}
	}
	table = metav1.Table{ColumnDefinitions: []metav1.TableColumnDefinition{{Name: NameHeading}}}
	table.Continue = objects.GetContinue()
	for _, object := range objects.Items {
		row := metav1.TableRow{Cells: []any{object.GetName()}, Object: runtime.RawExtension{Raw: kube.JSON(object.Object)}}
		table.Rows = append(table.Rows, row)
	}
	return table, nil
}

// unusedHeading numbers a heading that is already in use, since a CRD may give two columns one name.
func unusedHeading(used []string, heading string) string {
	unused := heading
	for number := 2; slices.Contains(used, unused); number++ {
		unused = heading + " " + strconv.Itoa(number)
	}
	return unused
}

// objectsOf returns one for each row. It is empty for a row without an object, which is still shown, but cannot be opened.
func objectsOf(table metav1.Table) []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, len(table.Rows))
	for i, row := range table.Rows {
		object, err := kube.Decode(row.Object.Raw)
		if err != nil {
			object = &unstructured.Unstructured{}
		}
		objects[i] = object
	}
	return objects
}

func hasDecryptedValues(object *unstructured.Unstructured) bool {
	return secret.MarksOf(object.Object) != nil
}

func newListed(gvk schema.GroupVersionKind, row metav1.TableRow, object *unstructured.Unstructured, shownColumns []int) Listed {
	isMarked := hasDecryptedValues(object)
	listed := Listed{Ref: Ref{GroupVersionKind: gvk, Namespace: object.GetNamespace(), Name: object.GetName()}}
	for _, i := range shownColumns {
		cell := ""
		if i < len(row.Cells) && row.Cells[i] != nil {
			cell = fmt.Sprint(row.Cells[i])
		}
		if isMarked {
			cell = secret.Scrub(cell, object.Object)
		}
		listed.Cells = append(listed.Cells, cell)
	}
	return listed
}
