package keymap

// groupBindings are those of the groups in the Clusters view.
var groupBindings = []Binding{}
