package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// Listed is one row of a server's table.
type Listed struct {
	Ref
	// Cells go by the headings of their Page.
	Cells []string
}

// Page is a part of one member's table of one kind.
type Page struct {
	Headings []string
	Rows     []Listed
	// Next asks for the following page; it is empty after the last.
	Next string
}

// kindOn falls back to the version that a member prefers, as the objects are the same.
func kindOn(member *fleet.Member, ref Ref) (discovery.Kind, error) {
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
func List(ctx context.Context, member *fleet.Member, ref Ref, limit int, next string) (Page, error) {
	kind, err := kindOn(member, ref)
	if err != nil {
		return Page{}, err
	}
	if !kind.Namespaced {
		ref.Namespace = ""
	}
	table, err := kube.Into[metav1.Table](ctx, kube.Client{Transport: member}, kube.Request{
		Path: kube.Path(kind.Resource, ref.Namespace, ""), Accept: "application/json;as=Table;v=v1;g=meta.k8s.io",
		Query: url.Values{"limit": {fmt.Sprint(limit)}, "continue": {next}},
	})
	page := Page{Next: table.Continue}
	for _, column := range table.ColumnDefinitions {
		if column.Priority == 0 {
			page.Headings = append(page.Headings, strings.ToUpper(column.Name))
		}
	}
	for _, row := range table.Rows {
		var object struct {
			Metadata struct{ Namespace, Name string }
		}
		_ = json.Unmarshal(row.Object.Raw, &object) // a row without one cannot be opened
		listed := Listed{Ref: Ref{ref.GroupVersionKind, object.Metadata.Namespace, object.Metadata.Name}}
		for i, column := range table.ColumnDefinitions {
			if column.Priority != 0 {
				continue
			}
			if listed.Cells = append(listed.Cells, ""); i < len(row.Cells) && row.Cells[i] != nil {
				listed.Cells[len(listed.Cells)-1] = fmt.Sprint(row.Cells[i])
			}
		}
		page.Rows = append(page.Rows, listed)
	}
	return page, err
}

func get(ctx context.Context, member *fleet.Member, ref Ref) (*unstructured.Unstructured, error) {
	kind, err := kindOn(member, ref)
	var object *unstructured.Unstructured
	if err == nil {
		object, err = kube.Client{Transport: member}.Get(ctx, kube.Path(kind.Resource, ref.Namespace, ref.Name))
	}
	if err == nil && object == nil {
		err = fmt.Errorf("%s does not exist there", ref)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", member.Name, err)
	}
	return object, nil
}

// YAML returns an object, with the values of a Secret masked.
func YAML(ctx context.Context, member *fleet.Member, ref Ref) (string, error) {
	object, err := get(ctx, member, ref)
	if err != nil {
		return "", err
	}
	object.SetManagedFields(nil)
	return fields.YAML(secret.Mask(object.Object)), nil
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
		lines = append(lines, fmt.Sprintf("%4s ago  %-7s  %s: %s", printable.Age(time.Since(kube.LastSeen(event))), event.Type, event.Reason, secret.Scrub(event.Message, object.Object)))
	}
	return lines, err
}

// Compare gives the fields in which an object differs between two members, without its status.
func Compare(ctx context.Context, from, to *fleet.Member, ref Ref) ([]fields.Line, error) {
	before, err := get(ctx, from, ref)
	if err != nil {
		return nil, err
	}
	after, err := get(ctx, to, ref)
	if err != nil {
		return nil, err
	}
	var lines []fields.Line
	for _, difference := range fields.Compare(fields.Content(before.Object), fields.Content(after.Object)) {
		lines = append(lines, difference.Show(secret.Is(before.Object)).Lines()...)
	}
	return lines, nil
}
