package starflow

import (
	"errors"
	"io/fs"
	"net/http"

	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// AllowFiles lets scripts read and write the files under root. Neither ".." nor
// a symbolic link can leave it. It covers load, from_csv and output_file too.
func AllowFiles(root string) Option { return grantFiles(effect.DirFiles(root, true)) }

// AllowReadFiles is [AllowFiles] for reading only.
func AllowReadFiles(root string) Option { return grantFiles(effect.DirFiles(root, false)) }

// AllowReadFS lets scripts read the files of fsys.
func AllowReadFS(fsys fs.FS) Option { return grantFiles(effect.FSFiles(fsys)) }

// AllowAllFiles lets scripts read and write whatever this process can, with
// paths relative to its working folder.
func AllowAllFiles() Option { return grantFiles(effect.AllFiles()) }

func grantFiles(files *effect.Files) Option {
	return option(func(c *config) { c.grants.Files = files })
}

// AllowCommands lets scripts run commands, which can do whatever this process
// can: the root of [AllowFiles] does not bind them. They inherit the variables
// that environ lists, as [os.Environ] does; if it is nil, only PATH.
func AllowCommands(environ func() []string) Option {
	return option(func(c *config) { c.grants.Commands, c.grants.Environ = true, environ })
}

// KillCommandsOn ends the 5 s that a cancelled command has to exit, once hurry is closed.
func KillCommandsOn(hurry <-chan struct{}) Option {
	return option(func(c *config) { c.grants.Hurry = hurry })
}

// AllowEnv lets scripts read environment variables, and secrets, through lookup,
// such as [os.LookupEnv].
func AllowEnv(lookup func(name string) (string, bool)) Option {
	return option(func(c *config) { c.grants.LookupEnv = lookup })
}

type networkConfig struct {
	outbound.Config
	granted bool
}

// AllowHTTP lets scripts make requests to any public address. The outbound guard
// refuses loopback, private and other special ones; see [AllowPrivateHosts].
func AllowHTTP() Option { return option(func(c *config) { c.network.granted = true }) }

// AllowPrivateHosts exempts hosts, each given as HOST or HOST:PORT, from the
// outbound guard. It grants nothing by itself.
func AllowPrivateHosts(hosts ...string) Option {
	return option(func(c *config) {
		for _, text := range hosts {
			host, err := outbound.ParseHost(text)
			c.network.Allow, c.err = append(c.network.Allow, host), errors.Join(c.err, err)
		}
	})
}

// WithHTTPClient has requests and model calls use client, behind the outbound
// guard. It grants nothing by itself. An [*http.Transport] is copied, with its
// dialer, proxy and TLS settings. With any other transport, addresses are
// screened, but the connection cannot be pinned to them.
func WithHTTPClient(client *http.Client) Option {
	return option(func(c *config) { c.network.Base = client })
}

// connect gives a new world its pool of connections, and its model.
func (c *config) connect(world *effect.World) {
	var client *outbound.Client
	if c.network.granted || c.models.providers != nil {
		client = outbound.New(c.network.Config)
		_, _ = world.Resource("http", func() effect.Resource { return client }) // a new world is not closed
	}
	if c.network.granted {
		world.HTTP = client
	}
	c.models.grant(world, client)
}
