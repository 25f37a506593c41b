package stdlib

import _ "embed"

//go:embed praisonai.star
var praisonai string

// Bundled returns the source of each module that load finds by its bare name.
func Bundled() map[string]string { return map[string]string{"praisonai": praisonai} }
