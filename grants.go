package starflow

import (
	"io/fs"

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
