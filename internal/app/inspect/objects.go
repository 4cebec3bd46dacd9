package inspect

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// tableMediaType asks a server for the columns that kubectl get prints.
const tableMediaType = "application/json;as=Table;v=v1;g=meta.k8s.io"

// Listed is one row of a server's table.
type Listed struct {
	Ref
	// Cells has one text for each heading of the Page.
	Cells []string
}

// Page is a part of one member's table of one kind.
type Page struct {
	Headings []string
	Rows     []Listed
	// Next is the continue token of the following page. It is empty on the last.
	Next string
}

// servedKind finds the kind of ref on a member. If that version is not served
// it takes the one that the member prefers, as the objects are the same.
func servedKind(member *fleet.Member, ref Ref) (discovery.Kind, error) {
	if kind, served := member.Catalog.Kind(ref.GroupVersionKind); served {
		return kind, nil
	}
	if versions := member.Catalog.Versions(ref.GroupKind()); len(versions) > 0 {
		return versions[0], nil
	}
	if member.State != fleet.Ready {
		return discovery.Kind{}, errors.New(member.Problem())
	}
	return discovery.Kind{}, fmt.Errorf("%s is %s there", ref.Kind, member.Catalog.Support(ref.GroupVersionKind))
}

// List asks for a page of a kind, in the columns that the server chooses. ref needs no name.
// next is empty for the first page, and otherwise the Next of the page before.
func List(ctx context.Context, member *fleet.Member, ref Ref, limit int, next string) (Page, error) {
	kind, err := servedKind(member, ref)
	if err != nil {
		return Page{}, err
	}
	if !kind.Namespaced {
		ref.Namespace = ""
	}
	client := kube.Client{Transport: member}
	request := kube.Request{
		Path:   kube.Path(kind.Resource, ref.Namespace, ""),
		Accept: tableMediaType,
		Query:  url.Values{"limit": {fmt.Sprint(limit)}, "continue": {next}},
	}
	table, err := kube.Into[metav1.Table](ctx, client, request)
	objects := objectsOf(table)
	if slices.ContainsFunc(objects, hasDecryptedValues) { // a row has only metadata, which does not tell what to hide
		request.Query.Set("includeObject", string(metav1.IncludeObject))
		table, err = kube.Into[metav1.Table](ctx, client, request)
		objects = objectsOf(table)
	}
	page := Page{Next: table.Continue}
	var shownColumns []int
	for i, column := range table.ColumnDefinitions {
		if column.Priority == 0 { // kubectl shows the others only with -o wide
			shownColumns = append(shownColumns, i)
			page.Headings = append(page.Headings, strings.ToUpper(column.Name))
		}
	}
	for i, row := range table.Rows {
		page.Rows = append(page.Rows, newListed(ref.GroupVersionKind, row, objects[i], shownColumns))
	}
	return page, err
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

// get reads an object. It is an error if there is none, and every error names the member.
func get(ctx context.Context, member *fleet.Member, ref Ref) (*unstructured.Unstructured, error) {
	kind, err := servedKind(member, ref)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", member.Name, err)
	}
	object, err := kube.Client{Transport: member}.Get(ctx, kube.Path(kind.Resource, ref.Namespace, ref.Name))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", member.Name, err)
	}
	if object == nil {
		return nil, fmt.Errorf("%s: %s does not exist there", member.Name, ref)
	}
	return object, nil
}

// YAML returns an object, with its sensitive values masked.
func YAML(ctx context.Context, member *fleet.Member, ref Ref) (string, error) {
	object, err := get(ctx, member, ref)
	if err != nil {
		return "", err
	}
	object.SetManagedFields(nil)
	return fields.YAML(CoverOf(object.Object).Mask(object.Object)), nil
}

// Events gives a line for each of an object's events, the newest first.
func Events(ctx context.Context, member *fleet.Member, ref Ref) ([]string, error) {
	object, err := get(ctx, member, ref)
	if err != nil {
		return nil, err
	}
	events, err := kube.Client{Transport: member}.Events(ctx, object)
	var lines []string
	for _, event := range events {
		age := printable.Age(time.Since(kube.LastSeen(event)))
		message := secret.Scrub(event.Message, object.Object)
		lines = append(lines, fmt.Sprintf("%4s ago  %-7s  %s: %s", age, event.Type, event.Reason, message))
	}
	return lines, err
}
