package model

import (
	"strings"

	"github.com/starflow-lang/starflow/lang/value"
)

// prefixes name the providers. The first is for a model whose name has no prefix.
var prefixes = []string{"openai", "anthropic", "gemini", "ollama", "groq", "openrouter"}

// SplitName returns the provider that a model's name chooses, and the name that
// the provider knows it by.
func SplitName(name string) (provider, bare string) {
	for _, prefix := range prefixes {
		if bare, ok := strings.CutPrefix(name, prefix+"/"); ok {
			return prefix, bare
		}
	}
	return prefixes[0], name
}

// KeyVariable returns the environment variable that holds a provider's key.
func KeyVariable(provider string) string { return strings.ToUpper(provider) + "_API_KEY" }

// HideKeys registers the providers' API keys that are set.
func HideKeys(secrets *value.Secrets, lookupEnv func(name string) (string, bool)) {
	for _, prefix := range prefixes {
		key, _ := lookupEnv(KeyVariable(prefix))
		HideKey(secrets, KeyVariable(prefix), key)
	}
}

// HideKey registers an API key, unless it is too short to be one: local servers
// are given words such as "ollama" or "not-needed", and masking those would
// change every output that has them.
func HideKey(secrets *value.Secrets, name, key string) {
	const longestWord = len("not-needed")
	key = strings.TrimSpace(key)
	if len(key) > longestWord || len(key) >= 8 && strings.ContainsAny(key, "0123456789") {
		secrets.Add(name, key)
	}
}
