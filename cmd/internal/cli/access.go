package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
)

// Access is what the command line lets a script reach.
type Access struct {
	Sandbox bool
	// Hurry is closed by a second Ctrl-C.
	Hurry <-chan struct{}
}

// AddFlags defines the flags that grant or withhold access.
func (a *Access) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&a.Sandbox, "sandbox", false, "grant the script nothing but reading its own folder")
}

// Grants returns the options that give a script in folder its access.
func (a *Access) Grants(folder string) []starflow.Option {
	if a.Sandbox {
		return []starflow.Option{starflow.AllowReadFiles(folder)}
	}
	return []starflow.Option{
		starflow.AllowAllFiles(),
		starflow.AllowEnv(os.LookupEnv),
		starflow.AllowCommands(os.Environ),
		starflow.KillCommandsOn(a.Hurry),
	}
}

// Compile compiles the script at path with its access.
func (a *Access) Compile(path string, options ...starflow.Option) (*starflow.Program, error) {
	src, err := ReadScript(path)
	if err != nil {
		return nil, err
	}
	name := filepath.ToSlash(path)
	if a.Sandbox {
		name = filepath.Base(path) // its folder is all that there is
	}
	return starflow.Compile(name, src, append(a.Grants(filepath.Dir(path)), options...)...)
}

// ReadScript reads a script, or enough of it for Compile to refuse it as too large.
func ReadScript(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the script: %w", err)
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(starflow.Limits{}.OrDefaults().SourceSize)+1))
}
