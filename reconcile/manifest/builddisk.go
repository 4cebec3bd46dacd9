package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/realpath"
	"fleetdeck/internal/k8s/kustomize"
	"fleetdeck/internal/k8s/secret"
)

// endMarker names an empty file that is added to the validators of a kustomization, the last list that kustomize reads.
// Nothing else tells that kustomize has gone back to the kustomization before.
const endMarker = ".fleetdeck-end-marker"

// buildDisk is the file system that kustomize reads. The library has no other hook, so this is where a root is enforced,
// and where a kustomization is rewritten in memory to name stand-ins in place of its remote entries and its charts.
type buildDisk struct {
	filesys.FileSystem
	files    *observedFiles
	remotes  *remotes
	inflater *inflater
	standIns standIns
	// root is a real path, or empty.
	root       string
	allowsHelm bool

	// entered is a folder that kustomize has just come to. The next file that it reads is that folder's kustomization.
	entered string
	// open are the kustomizations under way, the innermost last. Only a build with a root or with helm keeps them.
	open []*kustomization
	// refusals fail the build, whatever kustomize makes of them.
	refusals []error
}

func newBuildDisk(request kustomizeRequest, fetcher *remotes) *buildDisk {
	files := newObservedFiles(request, fetcher)
	disk := &buildDisk{
		FileSystem: filesys.MakeFsOnDisk(),
		files:      files,
		remotes:    fetcher,
		inflater:   &inflater{files: files, remotes: fetcher},
		standIns:   standIns{byPath: map[string]*standIn{}, byName: map[string]*standIn{}},
		allowsHelm: request.settings.Helm,
	}
	if request.settings.Root != "" {
		disk.root = realpath.Of(request.settings.Root)
	}
	return disk
}

func (d *buildDisk) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	folder, name, err := d.locate(path)
	switch {
	case err != nil:
	case name == "":
		d.entered = folder.String()
		d.reportLinkedFolder(path)
	case d.entered != "" && d.remotes.cloneOf(d.entered) == nil:
		// kustomize takes a kustomization that is a link out of its folder for missing, and does not say why.
		if fault := folderBoundary(d.entered).check(folder.Join(name)); fault != nil {
			d.files.hints = append(d.files.hints, fmt.Errorf("%s: kustomize: %w", path, fault))
		}
	}
	return folder, name, err
}

// reportLinkedFolder has it noticed when a link on the way to the folder just entered comes to lead to another.
func (d *buildDisk) reportLinkedFolder(path string) {
	if path == d.entered || d.standIns.byPath[path] != nil {
		return
	}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		d.report(filepath.Join(path, name))
	}
}

// locate returns the real folder of a path, and the name of the file in it. The name is empty if the path is a folder.
func (d *buildDisk) locate(path string) (filesys.ConfirmedDir, string, error) {
	if added := d.standIns.byPath[path]; added != nil {
		content, err := added.open()
		if content.folder != "" {
			return filesys.ConfirmedDir(content.folder), "", err
		}
		return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), err
	}
	if d.isEndMarker(path) {
		return filesys.ConfirmedDir(filepath.Dir(path)), endMarker, nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		d.report(path) // one that is missing may be saved next
	}
	return d.FileSystem.CleanedAbs(path)
}

func (d *buildDisk) isEndMarker(path string) bool {
	return len(d.open) > 0 && path == filepath.Join(d.innermost().folder, endMarker)
}

// innermost is for while a kustomization is open.
func (d *buildDisk) innermost() *kustomization { return d.open[len(d.open)-1] }

// report has a file watched, unless it has been downloaded.
func (d *buildDisk) report(path string) {
	if d.remotes.cloneOf(path) == nil {
		d.files.onRead(path)
	}
}

func (d *buildDisk) ReadFile(path string) ([]byte, error) {
	if added := d.standIns.byPath[path]; added != nil {
		content, err := added.open()
		if content.folder != "" {
			return nil, errors.New("it is a folder")
		}
		return content.text, err
	}
	if d.isEndMarker(path) {
		d.open = d.open[:len(d.open)-1]
		return nil, nil
	}
	resolved := realpath.Of(path)
	if d.root != "" {
		if err := d.checkUnderRoot(path, resolved); err != nil {
			return nil, err
		}
	}
	d.report(resolved)
	text, err := d.files.read(resolved)
	if err != nil || d.entered == "" {
		return text, err
	}
	owner := &kustomization{path: path, folder: d.entered, text: text, clone: d.remotes.cloneOf(d.entered)}
	d.entered = ""
	if err := d.files.inspectKustomization(owner); err != nil {
		return nil, err
	}
	return d.rewrite(owner)
}

// checkUnderRoot does what kustomize leaves undone once its own rule is lifted.
func (d *buildDisk) checkUnderRoot(path, resolved string) error {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return fmt.Errorf("'%s' must resolve to a file", path)
	}
	d.report(path)
	if err != nil {
		return err // and no refusal, since a secret value may stand in place of the name
	}
	owner := &kustomization{path: path, clone: d.remotes.cloneOf(d.entered)}
	if isEnteringClone := owner.clone != nil; !isEnteringClone && len(d.open) > 0 {
		owner = d.innermost()
	}
	if err := d.boundaryOf(owner).check(resolved); err != nil {
		return d.refuse(fmt.Errorf("%s: kustomize: %w", owner.path, err))
	}
	return nil
}

func (d *buildDisk) boundaryOf(owner *kustomization) boundary {
	switch {
	case d.root == "":
		return folderBoundary(owner.folder)
	case owner.clone != nil:
		return cloneBoundary(owner.clone)
	}
	return rootBoundary(d.root)
}

func (d *buildDisk) refuse(err error) error {
	d.refusals = append(d.refusals, err)
	return err
}

// rewrite returns the text of a kustomization as kustomize is to see it. One that needs no change keeps its bytes.
func (d *buildDisk) rewrite(owner *kustomization) ([]byte, error) {
	var content types.Kustomization
	if err := content.Unmarshal(owner.text); err != nil || content.CheckEmpty() != nil {
		return owner.text, nil // kustomize will say the same
	}
	if d.root != "" && owner.clone != nil && len(content.Validators) > 0 {
		// They read their files after the end marker, when the boundary of the clone no longer holds.
		return nil, d.refuse(owner.faultAt("validators", 0, errors.New("under a root, a remote base cannot have validators")))
	}
	owner.namespace = content.Namespace
	if len(d.open) > 0 {
		owner.namespace = cmp.Or(owner.namespace, d.innermost().namespace)
	}
	standInsBefore := len(d.standIns.byName)
	if err := errors.Join(d.replaceRemoteEntries(owner, &content), d.replaceCharts(owner, &content)); err != nil {
		return nil, d.refuse(err)
	}
	if d.root != "" || d.allowsHelm {
		d.open = append(d.open, owner)
		content.Validators = append(content.Validators, endMarker)
	} else if len(d.standIns.byName) == standInsBefore {
		return owner.text, nil
	}
	return yaml.Marshal(content)
}

// replaceRemoteEntries goes through each list whose entries may be folders.
func (d *buildDisk) replaceRemoteEntries(owner *kustomization, content *types.Kustomization) error {
	var faults []error
	for _, list := range []struct {
		name    string
		entries []string
	}{
		{"resources", content.Resources},
		{"bases", content.Bases}, //nolint:staticcheck // deprecated, and still built
		{"components", content.Components},
		{"generators", content.Generators},
		{"transformers", content.Transformers},
		{"validators", content.Validators},
	} {
		for i, entry := range list.entries {
			if isRemoteEntry(owner.folder, entry) {
				open := func() (fetched, error) { return d.fetch(owner, list.name, i, entry) }
				list.entries[i] = d.standIns.add(owner, entry, open)
			} else if err := checkStaysInClone(owner, entry); err != nil {
				faults = append(faults, owner.faultAt(list.name, i, err))
			}
		}
	}
	return errors.Join(faults...)
}

// isRemoteEntry is false for a local file whose path reads as an address, such as github.com/team/app/web.yaml.
func isRemoteEntry(folder, entry string) bool {
	if _, isBase := kustomize.ParseRemoteBase(entry); !isBase {
		return isRemoteFile(entry)
	}
	info, err := os.Stat(filepath.Join(folder, entry))
	return err != nil || info.IsDir()
}

// checkStaysInClone is the rule that kustomize has for the clones that it makes itself.
func checkStaysInClone(owner *kustomization, entry string) error {
	if owner.clone == nil {
		return nil
	}
	path := realpath.Of(filepath.Join(owner.folder, entry))
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return cloneBoundary(owner.clone).check(path)
	}
	return nil
}

// fetch opens the stand-in for a remote entry.
func (d *buildDisk) fetch(owner *kustomization, list string, index int, address string) (fetched, error) {
	content, err := d.remotes.fileOrBase(address, owner.clone)
	if err != nil {
		return fetched{}, d.refuse(faultlist.Transient(owner.faultAt(list, index, explainFetch(address, err))))
	}
	if content.folder == "" {
		content.text, err = d.files.accept(secret.WithoutCredentials(address), slices.Clone(content.text))
	}
	return content, err
}

// replaceCharts adds the objects of each chart to the resources.
func (d *buildDisk) replaceCharts(owner *kustomization, content *types.Kustomization) error {
	list := "helmCharts"
	if len(content.HelmCharts) == 0 {
		list = "helmChartInflationGenerator"
	}
	content.FixKustomization()
	if len(content.HelmCharts) > 0 && !d.allowsHelm {
		return fmt.Errorf("%s: kustomize: to inflate %s, give the bundle `kustomize: {helm: true}`", owner.place(list), list)
	}
	globals := cmp.Or(content.HelmGlobals, &types.HelmGlobals{})
	for i, chart := range content.HelmCharts {
		entry := chartEntry{HelmChart: chart, home: globals.ChartHome, owner: owner, boundary: d.boundaryOf(owner)}
		content.Resources = append(content.Resources, d.standIns.add(owner, "", func() (fetched, error) {
			text, err := d.inflater.inflate(entry)
			if err != nil {
				return fetched{}, d.refuse(owner.faultAt(list, i, fmt.Errorf("%s: %w", entry, err)))
			}
			return fetched{text: text}, nil
		}))
	}
	content.HelmCharts = nil
	return nil
}
