// Package hash is the hash module.
package hash

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"io"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Module returns the hash module. It takes the name of Starlark's function
// hash, so calling it calls that.
func Module() *script.Module {
	return script.NewModule("hash",
		"Digests, as lower-case hexadecimal text. `hash(x)` itself is Starlark's small integer hash of a string.",
		digest("sha256", "Returns the SHA-256 digest.", sha256.New),
		digest("sha512", "Returns the SHA-512 digest.", sha512.New),
		digest("sha1", "Returns the SHA-1 digest, which is no proof against forgery.", sha1.New),
		digest("md5", "Returns the MD5 digest, which is no proof against forgery.", md5.New),
		script.Func("hash.hmac_sha256", "Returns the HMAC-SHA-256 signature, as webhooks use it.", sign,
			script.Required("key", "A secret, a string or bytes."), dataParam()),
	).CalledAs(starlark.Universe["hash"].(starlark.Callable))
}

func dataParam() script.Param { return script.Required("data", "A string or bytes.") }

func digest(name, doc string, algorithm func() hash.Hash) *script.Builtin {
	return script.Func("hash."+name, doc, func(_ *script.Thread, args *script.Args) (starlark.Value, error) {
		return hexSum(algorithm(), args), nil
	}, dataParam())
}

func sign(t *script.Thread, args *script.Args) (starlark.Value, error) {
	key, err := signingKey(t, args)
	if err != nil {
		return nil, err
	}
	return hexSum(hmac.New(sha256.New, []byte(key)), args), nil
}

func signingKey(t *script.Thread, args *script.Args) (string, error) {
	if secret, ok := args.Value("key").(value.Secret); ok {
		return effect.Of(t).Reveal(secret)
	}
	return args.Bytes("key"), nil
}

// hexSum returns the digest of the call's data argument.
func hexSum(h hash.Hash, args *script.Args) starlark.Value {
	_, _ = io.WriteString(h, args.Bytes("data")) // a hash never fails to write
	return starlark.String(hex.EncodeToString(h.Sum(nil)))
}
